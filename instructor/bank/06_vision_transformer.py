"""Exam questions on the Vision Transformer."""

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


@question(minutes=5)
def parameters_before_the_blocks(rng):
    patch, side = rng.choice([2, 4, 5, 10]), rng.randint(3, 8)
    channels, width = rng.choice([1, 3]), rng.choice([20, 50, 100])
    inputs = channels * patch**2
    return Problem(
        f"""A ViT of width {width} reads {"grey" if channels == 1 else "RGB"} images of
        {side * patch} × {side * patch} pixels, in patches of {patch} × {patch}. It has a class
        token, and a learned position embedding for each token, including the class token.""",
        [
            Number(
                "How many parameters does the patch embedding have, with its bias?",
                (inputs + 1) * width,
            ),
            Number("How many parameters do the position embeddings have?", (side**2 + 1) * width),
        ],
        f"""A patch has {channels} × {patch}² = {inputs} numbers, so its linear layer has
        {inputs + 1} × {width} parameters. There are {side}² + 1 = {side**2 + 1} tokens, each with a
        position embedding of {width} numbers.""",
        given={"size": side * patch, "patch": patch, "channels": channels, "width": width},
    )


@question(minutes=4)
def token_of_a_pixel(rng):
    patch, down, across = rng.choice([4, 5, 8]), rng.randint(3, 6), rng.randint(7, 9)
    while True:
        row, column = rng.randrange(patch, down * patch), rng.randrange(patch, across * patch)
        index = row // patch * across + column // patch
        inside = row % patch * patch + column % patch
        if row % patch and not {index, inside} & {row, column}:
            break
    return Problem(
        f"""A grey image is {down * patch} pixels high and {across * patch} wide. It is cut into
        patches of {patch} × {patch}. The patches are numbered row by row, and each patch is
        flattened row by row. Everything counts from 0, and there is no class token. Consider the
        pixel in row {row} and column {column}.""",
        [
            Number("What is the number of the pixel's patch?", index),
            Number("What is the pixel's index inside its flattened patch?", inside),
        ],
        f"""The patch is in row {row // patch} and column {column // patch} of a grid with {across}
        columns. Inside the patch, the pixel is in row {row % patch} and column
        {column % patch}.""",
        given={"shape": (down * patch, across * patch), "patch": patch, "pixel": (row, column)},
    )


@question(minutes=4)
def patch_embedding_by_hand(rng):
    image = [[rng.randint(0, 5) for _ in range(4)] for _ in range(4)]
    weights, bias, index = rng.sample([-2, -1, 1, 2, 3], 4), rng.randint(1, 5), rng.randint(1, 2)
    top, left = 2 * (index // 2), 2 * (index % 2)
    # The patch is not symmetric, so that flattening it column by column gives another answer.
    image[top + 1][left] = (image[top][left + 1] + rng.randint(1, 5)) % 6
    patch = image[top][left : left + 2] + image[top + 1][left : left + 2]
    feature = bias + sum(w * pixel for w, pixel in zip(weights, patch, strict=True))
    return Problem(
        [
            f"""This grey image is cut into patches of 2 × 2. The patches are numbered row by row
            from 0, and each is flattened row by row. One feature of the patch embedding has the
            weights {numbers(weights)} and the bias {bias}.""",
            table({"column": range(4)} | {f"row {i}": row for i, row in enumerate(image)}),
        ],
        [Number(f"What is that feature for patch {index}?", feature, 2)],
        f"""Patch {index} is {numbers(patch)}. Its dot product with the weights, plus the bias, is
        {feature}. A convolution with a kernel of 2 and a stride of 2 gives the same.""",
        given={"image": image, "weights": weights, "bias": bias, "index": index},
    )


@question(minutes=8)
def derive_that_patch_order_is_learned(rng):
    order = rng.sample(range(6), 6)
    while sorted(range(6), key=order.__getitem__) == order:
        order = rng.sample(range(6), 6)
    slot = rng.choice([i for i in range(6) if order[i] != order.index(i)])
    rows = rng.sample(range(10, 50), 6)
    return Problem(
        r"""A trained ViT has learned position embeddings $p_i$, and classifies from its class
        token. We now shuffle the patches of *every* image in the same way: slot $i$ gets the patch
        that was in slot $\pi(i)$.""",
        [
            Written(
                "Find new position embeddings with which the ViT, with all its other weights"
                " unchanged, gives the old predictions on the shuffled images. Show that it does."
                " Why does this argument fail for a CNN?",
                [
                    r"Chooses $p'_i = p_{\pi(i)}$, so that each patch keeps its position"
                    r" embedding.",
                    "Argues that reordering the blocks' inputs only reorders their outputs, so the"
                    " class token's output stays the same.",
                    "Says that a convolution combines neighbours, and the shuffle changes these.",
                ],
            ),
            Number(
                r"For six slots, counted from 0, let $(\pi(0), \pi(1), \ldots, \pi(5)) ="
                f" {numbers(order)}$. One feature of the old position embeddings is"
                f" {numbers(rows)}. What must that feature be in slot {slot} of the new model?",
                rows[order[slot]],
            ),
        ],
        rf"""With $p'_i = p_{{\pi(i)}}$, the blocks get the same set of vectors in another order.
        Attention without a mask and the feed-forward layer do not depend on that order. So slot
        {slot} needs the old embedding of slot {order[slot]}. A CNN has the neighbourhood built into
        its convolutions, and a shuffle destroys it.""",
        given={"order": order, "rows": rows, "slot": slot},
    )


@question(minutes=6)
def fault_in_patchify(rng):
    code = """
    def patchify(images, size):  # images is (batch, height, width)
        batch, height, width = images.shape
        rows = height // size
        columns = width // size
        grid = images.reshape(batch, rows, size, columns, size)
        grid = grid.permute(0, 1, 3, 2, 4)
        patches = grid.reshape(batch, rows * columns, size * size)
        return patches
    """
    faults = [
        Fault("batch, height, width =", "batch, width, height =", "Height and width are swapped."),
        Fault("width // size", "height // size", "It works only for square images."),
        Fault(
            "batch, rows, size, columns,",
            "batch, size, rows, columns,",
            "A patch gets pixel rows that are not neighbours.",
        ),
        Fault("0, 1, 3, 2, 4", "0, 1, 2, 3, 4", "A token is a run of pixels, and not a square."),
        Fault("0, 1, 3, 2, 4", "0, 3, 1, 2, 4", "The patches are ordered column by column."),
        Fault("rows * columns, size * size", "size * size, rows * columns", "The shape is wrong."),
    ]
    purpose = """This function should cut grey images into square patches, with one row of the
        result for each patch. The patches are ordered row by row, and flattened row by row. An
        image need not be square."""
    return find_the_fault(rng, purpose, code, faults)
