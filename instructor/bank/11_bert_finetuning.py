"""Exam questions on fine-tuning and LoRA."""

from course_lib.exams import (
    Fault,
    Number,
    Problem,
    Written,
    find_the_fault,
    numbers,
    question,
    table,
)


@question(minutes=4)
def accuracy_against_the_majority(rng):
    rare, missed, alarms = rng.choice([10, 20, 25]), rng.randint(2, 8), rng.randint(2, 15)
    matrix = [[100 - rare - alarms, alarms], [missed, rare - missed]]
    return Problem(
        [
            """A fine-tuned classifier has this confusion matrix on 100 test texts. The training set
            has the same shares of the two classes.""",
            table({"": ["predicted A", "predicted B"], "truly A": matrix[0], "truly B": matrix[1]}),
        ],
        [
            Number(
                "How many more texts does it get right than the baseline that always predicts the"
                " commonest class? The answer may be negative.",
                rare - missed - alarms,
                2,
            ),
            Number("Which share of the texts of class B does it find?", 1 - missed / rare, 1, 2),
        ],
        f"""The model gets the diagonal right, which is {100 - missed - alarms} texts. The baseline
        gets all {100 - rare} texts of class A right. The model finds {rare - missed} of the {rare}
        texts of class B, which is its recall.""",
        given={"matrix": matrix},
    )


@question(minutes=5)
def lora_by_hand(rng):
    def entries(count):
        return [rng.choice([-2, -1, 1, 2, 3]) for _ in range(count)]

    while True:
        x, row, b = entries(3), entries(3), entries(2)
        a, alpha = [entries(3), entries(3)], rng.choice([4, 6, 8])
        base = sum(p * q for p, q in zip(row, x, strict=True))
        down = [sum(p * q for p, q in zip(r, x, strict=True)) for r in a]
        output = base + alpha // 2 * (b[0] * down[0] + b[1] * down[1])
        merged = row[0] + alpha // 2 * (b[0] * a[0][0] + b[1] * a[1][0])
        if output != base and merged != row[0]:  # or ignoring the adapter would earn the points
            break
    return Problem(
        rf"""A layer with LoRA computes $y = W x + \frac{{\alpha}}{{r}} B A x$, where $r$ is the
        rank. The first row of $W$ is {numbers(row)}, and the first row of $B$ is {numbers(b)}. The
        rows of $A$ are {numbers(a[0])} and {numbers(a[1])}. Let $\alpha = {alpha}$.""",
        [
            Number(f"What is the first entry of $y$ for $x = {numbers(x)}$?", output, 2),
            Number("We merge the adapter into $W$. What is the new top left entry?", merged),
        ],
        rf"""The rank is 2, so the factor is {alpha // 2}. $A x = {numbers(down)}$, and the first
        entry of $W x$ is {base}, which gives {output}. The merged matrix is $W + {alpha // 2} B A$,
        whose top left entry is {merged}.""",
        given={"x": x, "row": row, "a": a, "b": b, "alpha": alpha},
    )


@question(minutes=5)
def memory_of_fine_tuning(rng):
    millions, layers = rng.choice([300, 400, 500, 800]), rng.choice([10, 20, 25])
    rank, width = rng.choice([5, 10, 20]), 1000
    adapters = layers * 2 * 2 * rank * width / 1e6
    return Problem(
        f"""A model has {millions} million parameters, {layers} blocks and the width {width}. Every
        number takes 4 bytes, and 1 MB is a million bytes. We train with AdamW. Count the memory for
        the weights, the gradients and the optimizer's state, and ignore the activations.""",
        [
            Number("How many MB does full fine-tuning need?", 16 * millions),
            Number(
                f"We freeze the model, and train LoRA adapters of rank {rank} on the query and the"
                " value matrix of each block. How many MB does that need in all?",
                4 * millions + 16 * adapters,
                2,
                1,
            ),
        ],
        f"""A trained parameter needs 16 bytes: its value, its gradient and AdamW's two moments. A
        frozen parameter needs 4. The adapters have {layers} × 2 × 2 × {rank} × {width} parameters,
        which is {adapters:g} million. So LoRA needs 4 × {millions} + 16 × {adapters:g} MB.""",
        given={"millions": millions, "layers": layers, "rank": rank, "width": width},
    )


@question(minutes=8)
def derive_loras_first_gradients(rng):
    a, x = ([rng.choice([-2, -1, 1, 2, 3, 4]) for _ in range(3)] for _ in range(2))
    g = rng.sample([-3, -2, 2, 3, 4], 2)
    down = sum(p * q for p, q in zip(a, x, strict=True))
    return Problem(
        r"""A layer with LoRA computes $y = W x + B A x$. Let $g = \partial L / \partial y$ be the
        gradient of the loss at its output. The vectors $x$, $y$ and $g$ are columns.""",
        [
            Written(
                "Derive the gradients of $A$ and $B$. Why does LoRA start with $B = 0$ and a random"
                " $A$, and not with both at 0?",
                [
                    r"$\partial L / \partial B = g \, (A x)^\top$.",
                    r"$\partial L / \partial A = B^\top g \, x^\top$.",
                    "With $B = 0$, training starts at the pretrained function. With both at 0, both"
                    " gradients are 0, and the adapter never learns.",
                ],
            ),
            Number(
                f"Let $A$ be the single row {numbers(a)}, and let $x = {numbers(x)}$, $B = 0$ and"
                f" $g = {numbers(g)}$. What is the first entry of the gradient of $B$?",
                g[0] * down,
            ),
        ],
        rf"""$B$ is a linear layer with the input $A x$, so its gradient is $g (A x)^\top$. The
        gradient at $A x$ is $B^\top g$, so the gradient of $A$ is $B^\top g x^\top$. Each is 0 if
        the other matrix is 0. Here $A x = {down}$, and the first entry is {g[0] * down}.""",
        given={"a": a, "x": x, "g": g},
    )


@question(minutes=5)
def fault_in_lora(rng):
    code = """
    def with_lora(layer, rank, alpha):  # layer is a pretrained nn.Linear
        layer.requires_grad_(False)
        A = nn.Parameter(0.02 * torch.randn(rank, layer.in_features))
        B = nn.Parameter(torch.zeros(layer.out_features, rank))
        def forward(x):  # (batch, in_features)
            update = x @ A.T @ B.T
            return layer(x) + alpha / rank * update
        return forward, [A, B]  # the new layer, and its parameters for the optimizer
    """
    faults = [
        Fault("requires_grad_(False)", "reset_parameters()", "The pretrained weights are lost."),
        Fault("torch.randn(rank", "torch.zeros(rank", "With both at 0, neither gets a gradient."),
        Fault(
            "torch.zeros(layer", "torch.randn(layer", "It does not start at the pretrained layer."
        ),
        Fault("x @ A.T @ B.T", "(x @ A.T @ B.T).detach()", "The adapter gets no gradient."),
        Fault("layer(x) + alpha", "alpha", "The pretrained layer is not used."),
        Fault("alpha / rank", "rank / alpha", "The scaling factor is upside down."),
        Fault("[A, B]", "[A]", "`B` stays 0, so the layer never changes."),
    ]
    purpose = "This function should freeze a linear layer, and give it a LoRA adapter."
    return find_the_fault(rng, purpose, code, faults)
