"""Reads the claims in a cell, and says what is wrong with their controls."""

import ast


def skeleton(node):
    """A condition with its operators, calls and thresholds, and without the runs that it reads."""
    if isinstance(node, ast.Constant):
        return "text" if isinstance(node.value, str) else node.value
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        return "a run"
    if isinstance(node, ast.Call):
        called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        owner = skeleton(node.func.value) if isinstance(node.func, ast.Attribute) else None
        return called, owner, [skeleton(argument) for argument in node.args]
    return type(node).__name__, [skeleton(child) for child in ast.iter_child_nodes(node)]


def faults_of_controls(source):
    faults = []
    for call in ast.walk(ast.parse(source)):
        if not isinstance(call, ast.Call) or ast.unparse(call.func) != "lecture.claim":
            continue
        options = {keyword.arg: keyword.value for keyword in call.keywords}
        if "control" not in options:
            continue
        sentence, condition, control = ast.unparse(call.args[0]), call.args[1], options["control"]
        if "control_figures" not in options:
            faults.append(f"the control has no figures: {sentence}")
        if skeleton(control) != skeleton(condition):
            faults.append(f"the control gets another test: {sentence}")
        if ast.dump(control) == ast.dump(condition):
            faults.append(f"the control is the same run: {sentence}")
    return faults
