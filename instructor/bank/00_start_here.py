"""Exam questions on tensors, the softmax and the training loop."""

from math import log2

from course_lib.exams import Choice, Fault, Number, Problem, Written, find_the_fault, question


@question(minutes=3)
def shape_of_a_product(rng):
    batch, heads, m, k, n = rng.sample([2, 3, 4, 5, 6, 8, 10], 5)
    shape = (batch, heads, m, n)
    wrong = [(batch, 1, m, n), (batch, heads, m, k), (batch, heads, n, m)]
    count = batch * heads * m * n * k
    return Problem(
        f"`a` has the shape {(batch, 1, m, k)}, and `b` has the shape {(heads, n, k)}.",
        [
            Choice("What is the shape of `a @ b.mT`?", str(shape), [str(w) for w in wrong]),
            Number("How many multiplications of two numbers does `a @ b.mT` need?", count),
        ],
        f"""`b.mT` has the shape {(heads, k, n)}. The last two dimensions give {m} × {n} matrices,
        and the others are broadcast to {(batch, heads)}. Each of the {count // k} entries is a dot
        product of length {k}, so there are {count} multiplications.""",
        given={"a": (batch, 1, m, k), "b": (heads, n, k)},
    )


@question(minutes=5)
def forgotten_zero_grad(rng):
    w, y = rng.sample(range(-4, 9), 2)
    rate = rng.choice([0.1, 0.25])
    first = 2 * (w - y)
    moved = w - rate * first
    second = 2 * (moved - y)
    right, wrong = moved - rate * second, moved - rate * (first + second)
    return Problem(
        f"""A model has one parameter $w$, which starts at {w}. The loss is $(w - y)^2$, with
        $y = {y}$. We use plain gradient descent with a learning rate of {rate}.""",
        [
            Number("What is $w$ after two correct steps?", right, decimals=2),
            Number(
                "What is $w$ after two steps, if the loop never sets `w.grad` to zero?",
                wrong,
                points=2,
                decimals=2,
            ),
        ],
        f"""The gradient is $2(w - y)$. It is {first} at first, which moves $w$ to {moved:g}. There
        the gradient is {second:g}, so a correct step gives {right:g}. Without `zero_grad`, the
        second step uses the sum {first + second:g}, and gives {wrong:g}.""",
        given={"w": w, "y": y, "rate": rate},
    )


@question(minutes=4)
def cross_entropy_by_hand(rng):
    rows, targets, bits = [], [], []
    for _ in range(2):
        total, mine = rng.choice([16, 32, 64]), rng.choice([1, 2, 4, 8])
        other = rng.randint(1, total - mine - 1)
        row, target = [other, total - mine - other], rng.randrange(3)
        rows.append([*row[:target], mine, *row[target:]])
        targets.append(target)
        bits.append(log2(total / mine))
    shown = [", ".join(rf"\ln {value}" for value in row) for row in rows]
    chance = rows[0][targets[0]] / sum(rows[0])
    return Problem(
        f"""A batch has two examples. The first has the logits $({shown[0]})$, and its correct class
        is {targets[0]}. The second has the logits $({shown[1]})$, and its correct class is
        {targets[1]}. Classes count from 0.""",
        [
            Number("Which probability does the first example give to its class?", chance, 1, 3),
            Number(
                r"The batch's mean cross-entropy is $c \ln 2$. What is $c$?", sum(bits) / 2, 2, 1
            ),
        ],
        rf"""The softmax of $\ln a_j$ is $a_j / \sum_k a_k$. The correct classes get
        1/{2 ** bits[0]:g} and 1/{2 ** bits[1]:g}. Their losses are ${bits[0]:g} \ln 2$ and
        ${bits[1]:g} \ln 2$, and the batch's loss is their mean.""",
        given={"rows": rows, "targets": targets},
    )


@question(minutes=8)
def derive_the_softmax_gradient(rng):
    total = rng.choice([10, 20, 25])
    row = rng.sample(range(1, total // 2), 2)
    row.append(total - sum(row))
    target = rng.randrange(3)
    shown = ", ".join(rf"\ln {value}" for value in row)
    gradient = row[target] / total - 1
    return Problem(
        r"A classifier has the logits $e_j$, and $p = \mathrm{softmax}(e)$. The correct class is"
        r" $c$, so the loss is $L = -\ln p_c$.",
        [
            Written(
                r"Derive $\partial L / \partial e_j$, both for $j = c$ and for $j \neq c$.",
                [
                    r"Writes $L = -e_c + \ln \sum_k \exp e_k$.",
                    "Shows that the derivative of the logarithm's term is $p_j$.",
                    "Concludes $p_c - 1$ for the correct class, and $p_j$ for the others.",
                ],
            ),
            Number(
                rf"Let $e = ({shown})$ and $c = {target}$, counted from 0. What is"
                r" $\partial L / \partial e_c$?",
                gradient,
                decimals=2,
            ),
        ],
        rf"""$L = -e_c + \ln \sum_k \exp e_k$. The derivative of the second term by $e_j$ is
        $\exp e_j / \sum_k \exp e_k = p_j$. The first term adds $-1$ for $j = c$. Here
        $p_c = {row[target]}/{total}$, so the derivative is {gradient:g}.""",
        given={"row": row, "target": target},
    )


@question(minutes=4)
def fault_in_a_training_loop(rng):
    code = """
    def train(model, optimizer, batches):
        for x, y in batches:  # y holds the correct classes
            logits = model(x)
            loss = F.cross_entropy(logits, y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return model
    """
    faults = [
        Fault("(logits, y)", "(logits.softmax(dim=-1), y)", "The softmax is applied twice."),
        Fault("optimizer.zero_grad()", "model.train()", "The gradients of all steps add up."),
        Fault("loss.backward()", "(-loss).backward()", "The steps raise the loss."),
        Fault("loss.backward()", "logits.sum().backward()", "The labels are never used."),
        Fault("model(x)", "model(x).detach()", "No gradient can reach the model."),
        Fault("(logits, y)", "(logits, logits.argmax(dim=-1))", "The labels are never used."),
    ]
    return find_the_fault(rng, "This function should train a classifier.", code, faults)
