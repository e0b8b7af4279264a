"""Exam questions on supervised fine-tuning and on learning from preferences."""

from course_lib.exams import Fault, Number, Problem, Written, find_the_fault, question, table

DPO = r"""DPO's loss is $-\ln \sigma\big(\beta (h_c - h_r)\big)$, where $\sigma(x) = 1 / (1 +
e^{-x})$. Here $h = \ln(\pi / \pi_\text{ref})$ compares a reply's probability under the policy with
that under the reference model. The index $c$ means the chosen reply, and $r$ the rejected one."""


@question(minutes=4)
def targets_of_a_conversation(rng):
    prompts, replies = rng.sample(range(8, 30), 2), rng.sample(range(3, 15), 2)
    return Problem(
        [
            """A conversation for supervised fine-tuning has four turns. Each reply is followed by
            one end token, which the table does not include. The table counts all other tokens of
            the chat template as the user's. We train the model to write both replies and to stop
            after each, and on nothing else.""",
            table(
                {
                    "turn": ["user", "reply", "user", "reply"],
                    "tokens": [prompts[0], replies[0], prompts[1], replies[1]],
                }
            ),
        ],
        [
            Number("How many next-token predictions count in the loss?", sum(replies) + 2),
            Number(
                "The logits at which position predict the first token of the second reply? Count"
                " from 0.",
                sum(prompts) + replies[0],
                2,
            ),
        ],
        f"""The targets are the {sum(replies)} tokens of the replies, and the two end tokens. Before
        the second reply stand {sum(prompts) + replies[0] + 1} tokens. The logits at the last of
        those positions predict its first token.""",
        given={"prompts": prompts, "replies": replies},
    )


@question(minutes=5)
def dpo_by_hand(rng):
    beta, margin = rng.choice([0.5, 0.25]), rng.choice([-2, -1, 1, 2, 3])
    reference = [-rng.randint(20, 40), -rng.randint(20, 40)]
    chosen = rng.choice([-5, -3, -2, -1, 1, 2, 3])
    rejected = chosen - round(margin / beta)
    policy = [reference[0] + chosen, reference[1] + rejected]
    return Problem(
        [
            DPO,
            rf"Let $\beta = {beta}$. The table gives $\log_2$ of each probability.",
            table(
                {"reply": ["chosen", "rejected"], "policy": policy, "reference model": reference}
            ),
        ],
        [
            Number(r"The loss is $\ln z$. What is $z$?", 1 + 2.0**-margin, 2, 3),
            Number(
                "By which factor has training multiplied the probability of the chosen reply?",
                2.0**chosen,
                1,
                3,
            ),
        ],
        rf"""$h_c = {chosen} \ln 2$ and $h_r = {rejected} \ln 2$, so the argument of $\sigma$ is
        ${margin} \ln 2$. The loss is $\ln(1 + 2^{{{-margin}}})$. The chosen reply's probability was
        multiplied by $2^{{{chosen}}}$. The loss depends only on the difference, so it does not say
        whether the chosen reply became more likely.""",
        given={"beta": beta, "policy": policy, "reference": reference},
    )


@question(minutes=4)
def bradley_terry_by_hand(rng):
    shares = [40, 60, 75, 80, 90, 25, 20]
    first = rng.choice(shares)
    second = rng.choice([share for share in shares if first + share != 100])  # 0.5 is a guess
    odds = first * second, (100 - first) * (100 - second)
    return Problem(
        rf"""In the Bradley-Terry model, a reply with the reward $a$ is preferred to one with the
        reward $b$ with the probability $\sigma(a - b) = 1 / (1 + e^{{b - a}})$. Under this model,
        reply A is preferred to B in {first}% of all cases, and B is preferred to C in
        {second}%.""",
        [Number("With which probability is A preferred to C?", odds[0] / sum(odds), 3, 2)],
        f"""The odds of a preference are $e^{{a - b}}$. Differences of rewards add up, so the odds
        multiply: {first}/{100 - first} × {second}/{100 - second}. The probability is the odds
        divided by one plus the odds.""",
        given={"first": first / 100, "second": second / 100},
    )


@question(minutes=10)
def derive_dpo_from_the_best_policy(rng):
    reference, beta = (
        rng.sample(rng.choice([[5, 3, 2], [6, 3, 1], [7, 2, 1]]), 3),
        rng.choice([1, 2]),
    )
    powers, reply = rng.sample([0, 1, 2, 3], 3), rng.randrange(3)
    sizes = [p * 2**power for p, power in zip(reference, powers, strict=True)]
    return Problem(
        [
            r"""For one prompt, the policy that maximises the expected reward minus $\beta$ times
            its KL divergence from the reference is $\pi(y) = \pi_\text{ref}(y) \, e^{r(y) / \beta}
            / Z$, where $Z$ makes the probabilities sum to 1. Reply $y_1$ is preferred to reply
            $y_2$ with the probability $\sigma(r(y_1) - r(y_2))$.""",
            table(
                {
                    "reply": "ABC",
                    "reference": [p / 10 for p in reference],
                    "reward": [rf"${beta * power} \ln 2$" if power else "$0$" for power in powers],
                }
            ),
        ],
        [
            Written(
                "Derive DPO's loss from these two facts. Why does it not need $Z$?",
                [
                    r"Solves for $r(y) = \beta \ln(\pi(y) / \pi_\text{ref}(y)) + \beta \ln Z$.",
                    "Notes that both replies have the same prompt and so the same $Z$, which"
                    " cancels.",
                    r"Takes $-\ln \sigma$ of the difference of the two remaining terms.",
                ],
            ),
            Number(
                rf"With the table's three replies and $\beta = {beta}$, which probability"
                r" does the best"
                f" policy give to {'ABC'[reply]}?",
                sizes[reply] / sum(sizes),
                2,
                2,
            ),
        ],
        rf"""Solving for the reward gives $\beta \ln(\pi / \pi_\text{{ref}}) + \beta \ln Z$. In
        $r(y_1) - r(y_2)$, the term with $Z$ cancels. The negative logarithm of the preference's
        probability is DPO's loss. In the table, the products are proportional to {sizes[0]},
        {sizes[1]} and {sizes[2]}.""",
        given={"reference": reference, "beta": beta, "powers": powers, "reply": reply},
    )


@question(minutes=6)
def fault_in_a_replys_log_probability(rng):
    code = """
    def reply_log_probability(model, ids, in_reply):  # both are (batch, length)
        logits = model(ids)[:, :-1]
        targets = ids[:, 1:]
        log_p = logits.log_softmax(dim=-1)
        picked = log_p.gather(-1, targets[..., None])[..., 0]
        counted = in_reply[:, 1:]
        picked = picked * counted
        return picked.sum(dim=1)
    """
    faults = [
        Fault("model(ids)[:, :-1]", "model(ids)[:, 1:]", "Each position scores its own token."),
        Fault("ids[:, 1:]", "ids[:, :-1]", "The targets are the inputs, and not the next tokens."),
        Fault("log_softmax", "softmax", "It adds probabilities in place of their logarithms."),
        Fault("in_reply[:, 1:]", "in_reply[:, :-1]", "The reply's first token is left out."),
        Fault("picked * counted", "picked * ~counted", "It scores all but the reply."),
        Fault("picked.sum(", "picked.mean(", "The result is divided by the padded length."),
    ]
    purpose = """This function should return the logarithm of each whole reply's probability, given
        its prompt. `in_reply` is True at the tokens of the reply."""
    return find_the_fault(rng, purpose, code, faults)
