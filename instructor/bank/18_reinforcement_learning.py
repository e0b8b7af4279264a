"""Exam questions on policy gradients, GRPO, reward hacking and evaluation."""

import math

from course_lib.exams import (
    Fault,
    Grid,
    Number,
    Problem,
    Written,
    find_the_fault,
    numbers,
    question,
    table,
)


@question(minutes=6)
def reinforce_by_hand(rng):
    tenths = rng.sample(rng.choice([[5, 3, 2], [6, 3, 1], [7, 2, 1], [5, 4, 1]]), 3)
    *rewards, baseline = rng.sample(range(6), 4)
    sampled, logit = rng.randrange(3), rng.randrange(3)
    p, name = tenths[logit] / 10, "ABC"[logit]
    mean = sum(t * r for t, r in zip(tenths, rewards, strict=True)) / 10
    score = (sampled == logit) - p
    return Problem(
        [
            f"""A policy is a softmax over three logits, one for each of three replies. REINFORCE
            estimates the gradient of the expected reward from one sampled reply, here with the
            baseline {baseline}.""",
            table({"reply": "ABC", "probability": [t / 10 for t in tenths], "reward": rewards}),
        ],
        [
            Number(
                f"Reply {'ABC'[sampled]} is sampled. What is the estimate of the derivative with"
                f" respect to the logit of {name}?",
                (rewards[sampled] - baseline) * score,
                2,
                2,
            ),
            Number(
                "What is the true derivative of the expected reward with respect to the logit of"
                f" {name}?",
                p * (rewards[logit] - mean),
                2,
                2,
            ),
        ],
        rf"""The estimate is $(r - b)$ times the derivative of the sampled reply's log-probability.
        For a softmax, that derivative is $1 - p$ at the reply's own logit, and $-p$ at another
        logit with the probability $p$. Here that gives ({rewards[sampled]} − {baseline}) ×
        ({score:g}). The mean reward is {mean:g}, and the true derivative is {p:g} ×
        ({rewards[logit]} − {mean:g}), whatever the baseline is.""",
        given={
            "tenths": tenths,
            "rewards": rewards,
            "baseline": baseline,
            "sampled": sampled,
            "logit": logit,
        },
    )


@question(minutes=10)
def derive_that_a_baseline_adds_no_bias(rng):
    p, rewards = rng.choice([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9]), rng.sample(range(10), 2)
    best = (1 - p) * rewards[0] + p * rewards[1]
    return Problem(
        r"""A policy $\pi_\theta$ samples one reply $y$ from a finite set, and gets the reward
        $r(y)$. REINFORCE's estimate is $g = (r(y) - b) \, \nabla \log \pi_\theta(y)$, with a
        constant baseline $b$.""",
        [
            Written(
                "Show that the expectation of $g$ is the gradient of the expected reward, for every"
                " $b$.",
                [
                    r"Uses $\pi_\theta \nabla \log \pi_\theta = \nabla \pi_\theta$.",
                    r"Gets $\sum_y r(y) \nabla \pi_\theta(y)$, which is the wanted gradient.",
                    r"Shows that the term with $b$ is $b \, \nabla \sum_y \pi_\theta(y) = 0$.",
                ],
            ),
            Number(
                r"There are two replies. The first has the probability $1 / (1 + e^{-\theta})$,"
                f" which is now {p}, and the reward {rewards[0]}. The second has the reward"
                f" {rewards[1]}. Which baseline gives $g$ the variance 0?",
                best,
                2,
                2,
            ),
        ],
        rf"""The expectation is $\sum_y (r(y) - b) \nabla \pi_\theta(y)$. The probabilities sum to
        1, so their gradients sum to 0, and $b$ drops out. With two replies, $g$ is either
        $({rewards[0]} - b) \times {1 - p:g}$ or $({rewards[1]} - b) \times (-{p})$. These are equal
        for $b = {best:g}$. So the best baseline need not be the mean reward.""",
        given={"p": p, "rewards": rewards},
    )


@question(minutes=5)
def advantages_of_a_group(rng):
    size, correct = rng.choice([(5, 1), (5, 4), (10, 1), (10, 2), (10, 5), (10, 8), (10, 9)])
    low, gap, is_correct = rng.randint(0, 2), rng.choice([1, 2, 5]), rng.random() < 0.5
    share, rate, small = correct / size, rng.choice([0.1, 0.2, 0.3, 0.5, 0.6]), rng.randint(2, 3)
    deviation = gap * math.sqrt(share * (1 - share))
    return Problem(
        f"""In GRPO, a reply's advantage is its reward minus the mean of its group, divided by the
        group's standard deviation. The variance is the mean of the squared deviations. If it is 0,
        the advantages are 0. A correct reply gets the reward {low + gap}, and a wrong one gets
        {low}.""",
        [
            Number(
                f"A group has {size} replies, and the number of correct ones is {correct}. What is"
                f" the advantage of a {'correct' if is_correct else 'wrong'} reply?",
                gap * (is_correct - share) / deviation,
                2,
                2,
            ),
            Number(
                f"Each reply to a prompt is correct with the probability {rate}, independently."
                f" With which probability does a group of {small} replies give no policy gradient?",
                rate**small + (1 - rate) ** small,
                1,
                2,
            ),
        ],
        f"""The group's mean is {low + gap * share:g}, and its standard deviation is {deviation:g}.
        A group gives no policy gradient if its replies are all correct or all wrong, because then
        every reward equals the mean. That has the probability ${rate}^{small} +
        {1 - rate:g}^{small}$.""",
        given={
            "rewards": [low + gap] * correct + [low] * (size - correct),
            "reply": 0 if is_correct else -1,
            "rate": rate,
            "small": small,
        },
    )


@question(minutes=7)
def clipped_tokens_by_hand(rng):
    while True:
        ratios = rng.sample([0.5, 0.6, 0.9, 1.1, 1.5, 2], 4)
        advantages = rng.sample([-2, -1, 1, 2], 4)
        pairs = list(zip(ratios, advantages, strict=True))
        clipped = [rho > 1.2 if a > 0 else rho < 0.8 for rho, a in pairs]
        if 0 < sum(clipped) < sum(not 0.8 < rho < 1.2 for rho in ratios):
            break
    old = rng.choices([0.1, 0.2, 0.4], k=4)
    new = [round(p * rho, 2) for p, rho in zip(old, ratios, strict=True)]
    terms = [min(rho * a, min(max(rho, 0.8), 1.2) * a) for rho, a in pairs]
    return Problem(
        [
            r"""For each token, GRPO maximises $\min(\rho A, \; \text{clip}(\rho, 1 - \epsilon, 1 +
            \epsilon) \, A)$, with $\rho = \pi_\theta / \pi_\text{old}$. Let $\epsilon = 0.2$, with
            no KL term. These four tokens come from four replies.""",
            table(
                {"token": "abcd", r"$\pi_\text{old}$": old, r"$\pi_\theta$": new, "$A$": advantages}
            ),
        ],
        [
            Number("What is the sum of the four tokens' objectives?", sum(terms), 2, 2),
            Grid(
                "Put a cross under each token whose objective has a gradient of 0.",
                [clipped],
                ["token"],
                "abcd",
            ),
        ],
        f"""The ratios are {numbers(ratios)}, and the objectives are {numbers(terms)}. A token loses
        its gradient only if it has left the clip range in the direction that its advantage asks
        for. A token that has moved the wrong way keeps its gradient.""",
        given={"old": old, "new": new, "advantages": advantages},
    )


@question(minutes=7)
def kl_weight_against_reward_hacking(rng):
    fewest, gain = rng.randint(0, 1), rng.randint(1, 2)
    rewards = [fewest, 3, 3 + gain]
    first, near, far = rng.randint(4, 9), rng.choice([4, 5, 10]), rng.choice([20, 25, 50])
    nats = [first, first + near, first + near + far]
    return Problem(
        [
            rf"""A task asks for a sentence with {rewards[2]} given words. The reward counts how
            many of them a reply has. We maximise the reward minus $\beta \, \text{{KL}}(\pi \,\|\,
            \pi_\text{{ref}})$, in nats. Compare three policies, each of which always writes one
            fixed reply. The table gives that reply's log-probability under the reference model.""",
            table(
                {
                    "the policy writes": ["a common phrase", "a good sentence", "a list of words"],
                    "reward": rewards,
                    r"$\ln \pi_\text{ref}$": [-each for each in nats],
                }
            ),
        ],
        [
            Number(
                r"Below which $\beta$ does the list of words beat the good sentence?",
                gain / far,
                2,
                3,
            ),
            Number(
                r"Above which $\beta$ does the common phrase beat the good sentence?",
                (3 - fewest) / near,
                1,
                2,
            ),
        ],
        rf"""A policy that always writes $y$ has the KL divergence $-\ln \pi_\text{{ref}}(y)$.
        Compared with the good sentence, the list gains a reward of {gain} and costs {far} nats
        more. The common phrase loses a reward of {3 - fewest} and saves {near} nats. So too small a
        weight lets the policy hack the reward, and too large a weight keeps it from doing the
        task.""",
        given={"rewards": rewards, "nats": nats},
    )


@question(minutes=6)
def rejection_sampling_by_hand(rng):
    easy, hard = rng.choice([5, 6, 7, 8, 9]), rng.choice([1, 2, 3])
    solved = [100 - (10 - tenths) ** 2 for tenths in (easy, hard)]
    return Problem(
        f"""In rejection sampling, we sample replies, keep the correct ones, and fine-tune on them.
        There are 100 easy prompts and 100 hard ones. A reply is correct with the probability
        {easy / 10} for an easy prompt, and {hard / 10} for a hard one, independently. We sample two
        replies to each prompt.""",
        [
            Number(
                "We keep every correct reply. How many replies do we expect to keep?",
                20 * (easy + hard),
            ),
            Number(
                "We keep at most one correct reply for each prompt. How many more replies do we"
                " expect to keep for the easy prompts than for the hard ones?",
                solved[0] - solved[1],
                2,
            ),
        ],
        f"""Of the 200 replies to each kind of prompt, we expect {20 * easy} and {20 * hard} to be
        correct. A prompt has a correct reply unless both are wrong, so with the limit we keep
        {solved[0]} and {solved[1]}. Either way, the new training data has more of the prompts that
        the model can already solve.""",
        given={"rates": [easy / 10, hard / 10]},
    )


@question(minutes=6)
def pass_at_k_by_hand(rng):
    (samples, k), correct = rng.choice([(5, 2), (5, 3), (6, 3)]), rng.sample(range(5), 3)
    ways, failing = math.comb(samples, k), [math.comb(samples - c, k) for c in correct]
    return Problem(
        [
            f"""We sample {samples} replies to each of three prompts, and count the correct ones.
            pass@$k$ is the probability that at least one of $k$ replies to a prompt is correct,
            averaged over the prompts. Its unbiased estimate chooses the $k$ replies from the
            {samples} without replacement.""",
            table({"prompt": "ABC", "correct replies": correct}),
        ],
        [
            Number("What is the estimate of pass@1?", sum(correct) / samples / 3, 1, 2),
            Number(f"What is the estimate of pass@{k}?", 1 - sum(failing) / ways / 3, 2, 2),
        ],
        f"""pass@1 is the share of correct replies, {sum(correct)}/{3 * samples}. There are {ways}
        ways to choose {k} of {samples} replies. For the three prompts, {numbers(failing)} of those
        ways have only wrong replies. So pass@{k} is 1 − {sum(failing)}/{3 * ways}.""",
        given={"samples": samples, "correct": correct, "k": k},
    )


@question(minutes=6)
def paired_bootstrap_by_hand(rng):
    count, wins = rng.randint(4, 5), rng.randint(1, 2)
    before = rng.choices(range(7), k=count)
    gains = rng.sample(rng.sample(range(1, 5), wins) + [0] * (count - wins), count)
    after = [score + gain for score, gain in zip(before, gains, strict=True)]
    resample = sorted(rng.choices(range(1, count + 1), k=count))
    differences = [gains[prompt - 1] for prompt in resample]
    return Problem(
        [
            f"""The table gives two models' scores on {count} held-out prompts. We use the paired
            bootstrap for the mean score of B minus the mean score of A. Each resample draws {count}
            prompts with replacement.""",
            table({"prompt": range(1, count + 1), "model A": before, "model B": after}),
        ],
        [
            Number(
                f"One resample has the prompts {numbers(resample)}. What is B minus A for it?",
                sum(differences) / count,
                1,
                2,
            ),
            Number(
                "With which probability does a random resample give a difference of 0 or less?",
                (1 - wins / count) ** count,
                2,
                2,
            ),
        ],
        f"""Both models are scored on the same resampled prompts, so only each prompt's difference
        matters. In the given resample these are {numbers(differences)}. B is never worse than A, so
        a resample fails to favour B only if all its prompts are ties. They are drawn with
        replacement, which gives $({count - wins}/{count})^{count}$. That is above 0.025, so the 95%
        interval includes 0.""",
        given={"before": before, "after": after, "resample": resample},
    )


@question(minutes=7)
def fault_in_the_grpo_loss(rng):
    code = """
    def grpo_loss(new, old, reference, advantages, mask, beta):
        ratio = (new - old).exp()
        clipped = ratio.clamp(0.8, 1.2)
        gain = torch.minimum(ratio * advantages, clipped * advantages)
        log_u = reference - new
        k3 = log_u.exp() - log_u - 1
        losses = beta * k3 - gain
        return (losses * mask).sum() / mask.sum()
    """
    faults = [
        Fault("(new - old).exp()", "new / old", "It divides logarithms, and not probabilities."),
        Fault("new - old", "new - new.detach()", "The ratio is always 1, so nothing is clipped."),
        Fault("clamp(0.8, 1.2)", "clamp(-0.2, 0.2)", "The clip range lies around 0, and not 1."),
        Fault("minimum", "maximum", "A token that has moved far its way keeps its gradient."),
        Fault("reference - new", "reference - old", "The penalty is constant, and trains nothing."),
        Fault("- log_u - 1", "+ log_u - 1", "The penalty can be negative, and has no minimum."),
        Fault("k3 - gain", "k3 + gain", "Replies with a positive advantage become less likely."),
        Fault("mask.sum()", "mask.numel()", "The padding counts in the mean's denominator."),
    ]
    purpose = r"""This function should return GRPO's loss, with a clip range of $\epsilon = 0.2$, as
        one mean over all the tokens of the replies. Its KL penalty is $u - \ln u - 1$, with $u =
        \pi_\text{ref} / \pi_\theta$. `new`, `old` and `reference` are each token's log-probability
        under the policy, under the policy that sampled it, and under the reference model. They
        have the shape (replies, length), like `mask`, which is True at the replies' tokens.
        `advantages` has the shape (replies, 1)."""
    return find_the_fault(rng, purpose, code, faults)
