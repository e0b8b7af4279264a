"""Each bank question's answers, computed again by torch or by the library.

A function has its question's name, gets what the draw was `given`, and returns the answer of each
part that is not written.
"""

import math
from itertools import pairwise, permutations, product

import torch
from numpy.polynomial import Polynomial
from sacrebleu.metrics import BLEU
from scipy.optimize import brentq
from sklearn import metrics
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from course_lib.datasets.series import Series
from course_lib.layers import Cache, Mask, MultiHeadAttention, attention, causal_mask
from course_lib.layers.efficient.causal import parallel
from course_lib.layers.efficient.window import Pattern
from course_lib.layers.positions.absolute import sinusoids
from course_lib.layers.positions.biases import alibi_slopes
from course_lib.layers.positions.rotary import rotate_pairs
from course_lib.layers.positions.scheme import angles
from course_lib.models import (
    Bert,
    BertForMaskedLM,
    Config,
    LanguageModel,
    Stack,
    TextClassifier,
    VisionTransformer,
    count_parameters,
    forecasters,
    mean_pool,
    patchify,
)
from course_lib.models.generation.sampling import next_token_probabilities
from course_lib.models.lora import LoRALinear
from course_lib.training import Recipe, forecasting
from course_lib.training.answering import best_span

LN2 = math.log(2)


def T(values):
    return torch.tensor(values, dtype=torch.float64)


def meta(*shape):
    return torch.empty(shape, device="meta")


def multiplications(compute):
    with FlopCounterMode(display=False) as counter:
        compute()
    return counter.get_total_flops() // 2


def loss_in_bits(bits, counted=None):
    chance = 2.0 ** -T(bits)
    targets = torch.tensor([0 if c else -100 for c in counted or [True] * len(bits)])
    return F.cross_entropy(torch.stack([chance, 1 - chance], dim=1).log(), targets) / LN2


def outcomes_of_tries(rate, tries):
    """Return each sequence of successes and failures, and its probability."""
    outcomes = T(list(product((0, 1), repeat=tries)))
    return outcomes, torch.distributions.Bernoulli(T(rate)).log_prob(outcomes).sum(dim=1).exp()


def rotated(x, degrees):
    return rotate_pairs(T(x), T(degrees).deg2rad().cos(), T(degrees).deg2rad().sin())


def shape_of_a_product(a, b):
    return str(tuple((meta(*a) @ meta(*b).mT).shape)), multiplications(
        lambda: meta(*a) @ meta(*b).mT
    )


def forgotten_zero_grad(w, y, rate):
    for zeroed in (True, False):
        weight = T(w).requires_grad_()
        optimizer = torch.optim.SGD([weight], rate)
        for _ in range(2):
            if zeroed:
                optimizer.zero_grad()
            ((weight - y) ** 2).backward()
            optimizer.step()
        yield weight.item()


def cross_entropy_by_hand(rows, targets):
    logits = T(rows).log()
    return logits.softmax(-1)[0, targets[0]], F.cross_entropy(logits, torch.tensor(targets)) / LN2


def derive_the_softmax_gradient(row, target):
    logits = T(row).log().requires_grad_()
    F.cross_entropy(logits, torch.tensor(target)).backward()
    yield logits.grad[target]


def attention_by_hand(query, keys, values):
    for mask in (None, torch.tensor([[True, True, False]])):
        yield attention(LN2 * T([query]), T(keys), T(values)[:, None], mask)[0].item()


def draw_a_padded_causal_mask(real):
    x = torch.zeros(1, 1, len(real), 2)
    allowed = Mask(padding=torch.tensor([real]), causal=True).matrix(x, x)[0, 0]
    return allowed.tolist(), allowed.sum()


def size_of_multi_head_attention(width, heads, length):
    layer = MultiHeadAttention(width, heads)
    x = layer.split_heads(meta(1, length, width))
    return count_parameters(layer), multiplications(lambda: x @ x.mT)


def derive_the_scale_of_scores(width, a, b):
    # Let each entry be plus or minus its standard deviation. Agreeing signs are then binomial.
    agreeing = torch.arange(width + 1.0).double()
    chance = torch.distributions.Binomial(width, T(0.5)).log_prob(agreeing).exp()
    yield (chance * (a * b * (2 * agreeing - width)) ** 2).sum().sqrt()


def frequencies_of_sinusoids(width, base, k, position):
    angle = angles(T([position, 1]), width, base)
    assert torch.isclose(sinusoids(T(position), width, base)[2 * k + 1], angle[0, k].cos())
    return angle[0, k], 2 / angle[1, -1]


def shift_an_encoding(at_p, at_m):
    return sinusoids(T(math.atan2(*at_p) + math.atan2(*at_m)), 2).tolist()


def derive_the_dot_product_of_encodings(degrees, p, q):
    yield (sinusoids(p * T(degrees).deg2rad(), 2) * sinusoids(q * T(degrees).deg2rad(), 2)).sum()


def sequences_that_look_alike(words):
    ids = tuple(words.index(word) for word in words)
    orders = torch.tensor([ids, *set(permutations(ids)) - {ids}])
    stack = Stack(Config(width=8, layers=1, heads=2, position="none")).double()
    hidden = stack(torch.randn(6, 8).double()[orders])
    return [(x - x[0]).abs().amax(-1).lt(1e-9).sum() for x in (hidden.mean(1), hidden[:, 0])]


def rope_by_hand(q, k, m, n):
    yield rotated(q, [180 * m, 90 * m]) @ rotated(k, [180 * n, 90 * n])


def alibi_by_hand(heads, head, position, keys, scores):
    biased = T(scores) - alibi_slopes(heads)[head - 1] * (position - T(keys))
    return biased[0], keys[biased.softmax(-1).argmax()]


def derive_that_rope_is_relative(step, m, n, other):
    def score(i, j):
        return rotated([1, 2], [step * i]) @ rotated([math.pi, -1], [step * j])

    yield next(i for i in range(other, 200) if torch.isclose(score(i, other), score(m, n)))


def read_an_extrapolation_curve(lengths, a, b, at):
    return lengths[T(a).diff().nonzero()[0]], (LN2 * T(a)).exp()[at] / (LN2 * T(b)).exp()[at]


def layer_norm_by_hand(x, gain, shift, index):
    return T(x).std(correction=0), gain * F.layer_norm(T(x), (4,), eps=0)[index] + shift


def rms_norm_by_hand(x, gain, factor, index):
    return [gain * F.rms_norm(c * T(x), (4,), eps=0)[index] for c in (1, factor)]


def batch_norm_by_hand(x, mean, variance):
    layer = nn.BatchNorm1d(1, eps=1e-12).double()
    layer.running_mean, layer.running_var = T([mean]), T([variance])
    evaluated = layer.eval()(T(x)[:, None])[0]
    return layer.train()(T(x)[:, None])[0], evaluated, layer.running_mean


def derive_the_growth_of_the_residual_stream(blocks, variance):
    # Orthogonal vectors stand for independent terms, and a squared length for a variance.
    yield (T([1] + [variance] * 2 * blocks).sqrt().diag().sum(dim=0) ** 2).sum()


def read_a_learning_rate_schedule(warmup, steps, peak, late, longer):
    yield peak * Recipe(steps=steps, warmup=(warmup + 0.5) / steps).learning_rate_factor(late)
    slower = Recipe(steps=10_000, warmup=(longer * warmup + 0.5) / 10_000)
    yield peak * slower.learning_rate_factor(warmup - 1)


def parameters_of_a_classifier(width, factor, layers, vocabulary, classes):
    sizes = {"width": width, "ff_width": factor * width, "layers": layers, "heads": 1}
    model = TextClassifier(Config(vocab_size=vocabulary, bias=False, **sizes), classes)
    blocks = model.stack.blocks
    return count_parameters(blocks[0]), count_parameters(model) - count_parameters(blocks)


def multiplications_of_a_block(width, factor, length):
    stack = Stack(Config(width=width, ff_width=factor * width, layers=1, heads=1))
    layers = [m.to("meta") for m in stack.modules() if isinstance(m, nn.Linear)]
    linear = multiplications(lambda: [m(meta(length, m.in_features)) for m in layers])
    x = meta(length, width)
    return linear, length * linear / multiplications(lambda: x @ x.T @ x)


def mean_pooling_with_padding(hidden, real):
    x, padding = T(hidden)[None, :, None], torch.arange(len(hidden))[None] < real
    return mean_pool(x, padding), (x * padding[..., None]).mean(dim=1)


def read_learning_curves(steps, training, validation):
    lowest, where = T(validation).min(dim=0)
    return steps[where], validation[-1] - lowest, validation[-1] - training[-1]


def parameters_before_the_blocks(size, patch, channels, width):
    config = Config(width=width, heads=1, layers=1, position="learned")
    model = VisionTransformer(config, size, patch, channels, None)
    return count_parameters(model.patch_embedding), count_parameters(model.stack.position)


def token_of_a_pixel(shape, patch, pixel):
    image = torch.zeros(shape)
    image[pixel] = 1
    return patchify(image[None, None], patch)[0].nonzero()[0]


def patch_embedding_by_hand(image, weights, bias, index):
    yield F.conv2d(T(image)[None], T(weights).view(1, 1, 2, 2), T([bias]), 2).flatten()[index]


def derive_that_patch_order_is_learned(order, rows, slot):
    stack = Stack(Config(width=4, heads=1, layers=1, position="none")).double()
    patches, positions = torch.randn(6, 4).double(), T(rows)[:, None] * T([0.1, 0, 0, 0])
    old, new = stack((patches + positions)[None]), stack((patches[order] + positions[order])[None])
    assert torch.allclose(old.mean(dim=1), new.mean(dim=1))
    yield 10 * positions[order][slot, 0]


def perplexity_by_hand(bits, worse):
    return [2 ** loss_in_bits([*bits[:3], bits[3] + math.log2(c)]) for c in (1, worse)]


def sampling_by_hand(sizes, k, token):
    return [next_token_probabilities(T(sizes).log(), t, top_k=k)[token] for t in (1, 0.5)]


def bytes_of_a_kv_cache(layers, heads, kv_heads, head_width, batch, length):
    sizes = {"heads": heads, "kv_heads": kv_heads, "head_width": head_width}
    stack, cache = Stack(Config(width=4, layers=1, causal=True, **sizes)), Cache()
    stack(torch.zeros(1, 2, 4), cache=cache)
    stored = sum(tensor.half().nbytes for state in cache.states.values() for tensor in state)
    yield stored / 2 * layers * batch * length / 2**20


def draw_the_mask_with_a_cache(cached, new):
    allowed = causal_mask(new, cached + new)
    return allowed.tolist(), allowed.sum()


def derive_the_saving_of_the_cache(prompt, new):
    stack, seen = Stack(Config(width=2, heads=1, layers=1, causal=True)), []
    stack.blocks[0].feed_forward.register_forward_hook(lambda _, x, y: seen.append(y.shape[1]))
    x = torch.zeros(1, prompt, 2)
    for _ in range(new):
        x = torch.cat([x, stack(x)[:, -1:].detach()], dim=1)
    yield sum(seen)


def first_merge_of_bpe(counts):
    tokenizer, text = Tokenizer(models.BPE()), " ".join(f"{w} " * n for w, n in counts.items())
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    size = len(set("".join(counts))) + 1
    tokenizer.train_from_iterator([text], trainers.BpeTrainer(vocab_size=size, show_progress=False))
    return tokenizer.id_to_token(size - 1), len(tokenizer.encode(text).ids)


def beam_search_by_hand(first, second):
    for beams in (1, 2):
        kept, tokens = (T(first) / 10).topk(beams)
        yield (kept[:, None] * T(second)[tokens] / 10).max()


def precisions_of_bleu(reference, output):
    score = BLEU(effective_order=True).sentence_score(" ".join(output), [" ".join(reference)])
    return [score.counts[n] / score.totals[n] for n in (0, 1)]


def label_smoothing_by_hand(bits, target, smoothing):
    logits = (-LN2 * T(bits)).requires_grad_()
    loss = F.cross_entropy(logits, torch.tensor(target), label_smoothing=smoothing)
    loss.backward()  # the gradient is the prediction minus the best prediction
    return loss / LN2, (logits.softmax(-1) - logits.grad)[target]


def online_softmax_by_hand(top, total, weighted, scores, values):
    every = LN2 * T([top] * total + scores)
    mixed = every.softmax(-1) @ T([weighted / total] * total + values)
    return (every - every.max()).exp().sum(), mixed


def draw_a_sliding_window(length, window, causal, layers):
    yield Pattern(window, 1, causal).allows(torch.arange(length), torch.arange(length)).tolist()
    band = Pattern(window, 0, causal).allows(torch.arange(61), torch.arange(61)).double()
    yield band.matrix_power(layers)[30].count_nonzero()


def linear_attention_by_hand(query, keys, values):
    top, bottom = parallel(T([query] * 3), T(keys), T([values, [1] * 3]).T)[-1]
    return (T(keys).T @ T(values))[0], top / bottom


def derive_the_cost_of_linear_attention(length, features, width):
    q, v = meta(length, features), meta(length, width)
    yield min(multiplications(lambda: q @ q.T @ v), multiplications(lambda: q @ (q.T @ v)))


def wordpiece_by_hand(word, vocabulary):
    pieces = models.WordPiece({t: i for i, t in enumerate(["[UNK]", *vocabulary])}).tokenize(word)
    return len(pieces), len(pieces[1].value.removeprefix("##"))


def input_for_a_pair(first, second, length):
    tokenizer = Tokenizer(models.WordLevel({"[PAD]": 0, "a": 1, "b": 2}, "[PAD]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 4))
    tokenizer.enable_padding(length=length)
    encoded = tokenizer.encode("a " * first, "b " * second)
    return encoded.attention_mask.count(0), sum(encoded.type_ids), encoded.tokens.index("b")


def masked_loss_by_hand(bits, kinds):
    yield loss_in_bits(bits, [kind != "no" for kind in kinds])


def parameters_of_berts_embeddings(vocabulary, width, length):
    sizes = {
        "vocab_size": vocabulary,
        "width": width,
        "max_length": length,
        "heads": 1,
        "layers": 1,
    }
    kind = {"position": "learned", "norm_placement": "post", "embedding_norm": True}
    bert = Bert(Config(**sizes, **kind, tie_embeddings=True), pooler=False)
    yield count_parameters(bert) - count_parameters(bert.stack.blocks)
    yield count_parameters(BertForMaskedLM(bert)) - count_parameters(bert)


def accuracy_against_the_majority(matrix):
    pairs = [(i, j) for i, j in product((0, 1), repeat=2) for _ in range(matrix[i][j])]
    truth, predicted = zip(*pairs, strict=True)
    ours, baseline = (metrics.accuracy_score(truth, p) for p in (predicted, [0] * 100))
    return 100 * (ours - baseline), metrics.recall_score(truth, predicted)


def adapter(row, a, b, alpha):
    layer = LoRALinear(nn.Linear(3, len(b), bias=False).double(), len(a), alpha)
    layer.base.weight.data, layer.A.data, layer.B.data = T([row] * len(b)), T(a), T(b)
    return layer


def lora_by_hand(x, row, a, b, alpha):
    layer = adapter(row, a, [b], alpha)
    return layer(T(x)), layer.merged().weight[0, 0]


def memory_of_fine_tuning(millions, layers, rank, width):
    weight = nn.Parameter(torch.ones(10))
    optimizer = torch.optim.AdamW([weight])
    weight.sum().backward()
    optimizer.step()
    each = sum(t.nbytes for t in (weight, weight.grad, *optimizer.state[weight].values()) if t.ndim)
    layer = LoRALinear(nn.Linear(width, width, device="meta"), rank, 1)
    added = 2 * layers * (layer.A.numel() + layer.B.numel()) / 1e6
    return millions * each / 10, 4 * millions + added * each / 10


def derive_loras_first_gradients(a, x, g):
    layer = adapter([1, 1, 1], [a], [[0], [0]], 1)
    layer(T(x)).backward(T(g))
    yield layer.B.grad[0, 0]


def entity_f1_from_tags(truth, predicted):
    def entities(tags):
        for start, tag in enumerate(tags):
            if tag.startswith("B"):
                yield start, next(i for i in range(start + 1, 11) if [*tags, "O"][i][0] != "I"), tag

    found = [set(entities(tags)) for tags in (truth, predicted)]
    columns = [[entity in one for entity in found[0] | found[1]] for one in found]
    return metrics.accuracy_score(truth, predicted), metrics.f1_score(*columns)


def best_span_by_hand(start, end, longest):
    return best_span(T(start), T(end), longest)[1:]


def passes_for_retrieval(passages, questions, k):
    scores = meta(questions, 4) @ meta(passages, 4).T
    return scores.numel(), sum(scores.shape) + scores.topk(k).indices.numel()


def cosine_against_dot_product(query, passages):
    return F.cosine_similarity(T([query]), T(passages)).max(dim=0)[::-1]


def windows_of_a_split(training, validation, look_back, horizon, channels):
    values = torch.randn(channels, training + 2 * validation).double()
    series = Series("", values, ("",) * channels, (training, training + validation))
    yield len(forecasting.windows(series, "validation", look_back, horizon))
    yield len(forecasting.windows(series, "train", look_back, horizon).past.flatten(0, 1))


def baselines_from_a_chart(series, period):
    past, future = T(series).split(8)
    return [F.mse_loss(forecasters.Repeat(8, 4, p)(past), future) for p in (1, period)]


def revin_by_hand(past, output, factor, shift):
    model = forecasters.PatchTST(Config(width=2, heads=1, layers=1), 4, 1, patch=2).double()
    model.head.weight.data.zero_()
    model.head.bias.data.fill_(output)
    return [model(x[None, None]) for x in (T(past), factor * T(past) + shift)]


def derive_nlinear_as_one_layer(weights):
    model = forecasters.NLinear(4, 1).double()
    model.linear.weight.data = T([weights])
    yield torch.autograd.functional.jacobian(model, T([0] * 4))[0, -1]


def pinball(outcomes, forecast, level):
    return metrics.mean_pinball_loss(outcomes, [forecast] * len(outcomes), alpha=level)


def best_forecast_of_a_quantile(outcomes, level, forecast):
    yield pinball(outcomes, forecast, level)
    yield min(outcomes, key=lambda candidate: pinball(outcomes, candidate, level))


def coverage_from_a_chart(low, high, truth):
    inside = (T(low) <= T(truth)) & (T(truth) <= T(high))
    return 100 * inside.double().mean(), (T(truth) > T(high)).sum() - 1


def derive_the_best_quantile_forecast(low, size, short, spare):
    stocks = torch.arange(low, low + size + 1)
    missing = low + 0.5 + torch.arange(size) - stocks[:, None]
    yield stocks[(short * missing.relu() + spare * (-missing).relu()).sum(dim=1).argmin()]


def patches_with_missing_values(size, length, first, last):
    real = torch.ones(length)
    real[first : last + 1] = 0
    masks = F.pad(real, (-length % size, 0)).view(-1, size)
    return (masks == 0).sum(), (masks.sum(dim=1) == 0).sum()


def targets_of_a_conversation(prompts, replies):
    turns = [[0] * p + [n] * (r + 1) for n, p, r in zip((1, 2), prompts, replies, strict=True)]
    targets = torch.tensor(turns[0] + turns[1])[1:]
    return targets.count_nonzero(), (targets == 2).nonzero()[0]


def dpo_by_hand(beta, policy, reference):
    chosen, rejected = LN2 * (T(policy) - T(reference))
    return (-F.logsigmoid(beta * (chosen - rejected))).exp(), chosen.exp()


def bradley_terry_by_hand(first, second):
    yield T([first, second]).logit().sum().sigmoid()


def derive_dpo_from_the_best_policy(reference, beta, powers, reply):
    start, rewards = (T(reference) / 10).log(), beta * LN2 * T(powers)
    logits = (start + rewards / beta).requires_grad_()
    log_p = logits.log_softmax(-1)
    (log_p.exp() * (rewards - beta * (log_p - start))).sum().backward()
    assert logits.grad.abs().max() < 1e-9  # so this policy is the best
    yield log_p.exp()[reply]


def speed_of_decoding(billions, bits, bandwidth, flops):
    weights = meta(billions, 1000).to({8: torch.int8, 16: torch.half}[bits])  # a millionth
    reading = weights.nbytes * 1e6 / (bandwidth * 1e9)
    computing = 2e6 * multiplications(lambda: meta(1, billions) @ weights.float()) / (flops * 1e9)
    return 1 / max(reading, computing), reading / computing


def quantization_by_hand(weights, group):
    scale = max(map(abs, weights)) / 7
    decoded = torch.fake_quantize_per_tensor_affine(torch.tensor(weights), scale, 0, -7, 7)[0]
    return decoded / scale, decoded, (4 * group + torch.finfo(torch.half).bits) / group


def speculative_acceptance(target, draft, token):
    p, q = T(target) / 10, T(draft) / 10
    accepted = q * (p / q).clamp(max=1)
    return accepted.sum(), (p - accepted)[token] / (1 - accepted.sum())


def derive_the_tokens_of_a_round(rate, drafted):
    verdicts, chance = outcomes_of_tries(rate, drafted)
    yield chance @ (1 + verdicts.cumprod(dim=1).sum(dim=1))


def parameters_of_a_mixture_of_experts(width, factor, experts, k):
    layers = [nn.Linear(*sizes, bias=False) for sizes in pairwise([width, factor * width, width])]
    router = count_parameters(nn.Linear(width, experts, bias=False))
    return [router + n * count_parameters(nn.Sequential(*layers)) for n in (experts, k)]


def encode_with_merges(word, merges):
    vocabulary = {token: i for i, token in enumerate([*"abc", *map("".join, merges)])}
    tokenizer = Tokenizer(models.BPE(vocabulary, list(map(tuple, merges))))
    yield " · ".join(tokenizer.encode(word).tokens)


def bits_per_byte_of_two_models(text, tokens, perplexities):
    nats = T(tokens) * T(perplexities).log()
    return nats[1] / LN2 / len(text.encode()), (nats[0] / tokens[1]).exp()


def leaks_of_a_careless_split(training, validation, tenths):
    leaks = torch.tensor([any(set(row) & set(seen) for seen in training) for row in validation])
    return leaks.sum(), T(tenths)[~leaks].mean() / 10


def flops_and_memory_of_a_run(layers, vocabulary, length):
    sizes = {"vocab_size": vocabulary, "width": 100, "heads": 2, "layers": layers}
    model = LanguageModel(Config(**sizes, position="rope"))
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(torch.zeros(1, length, dtype=torch.long)).sum().backward()
    matrices = [p for p in model.parameters() if p.ndim == 2]
    optimizer = torch.optim.AdamW(matrices)
    optimizer.step()
    kept = [each for p in matrices for each in (p, p.grad, *optimizer.state[p].values())]
    return counter.get_total_flops() / length / 1e6, sum(each.nbytes for each in kept) / 1e6


def optimal_size_from_isoflop_curves(budgets, curves, target):
    minima = [Polynomial.fit(*curve, 2).deriv().roots()[0] for curve in curves]
    line = Polynomial.fit(budgets, minima, 1)
    return line.deriv()(target), line(target)


def derive_the_compute_optimal_size(alpha, beta, factor):
    def best_tokens(budget):
        def slope(log_tokens):
            tokens = T(log_tokens).exp().requires_grad_()
            loss = 2 + 400 / (budget / 6 / tokens) ** alpha + 300 / tokens**beta
            return torch.autograd.grad(loss, tokens)[0].item()

        return math.exp(brentq(slope, 0, 60))

    yield best_tokens(factor * 1e15) / best_tokens(1e15)


def chinchilla_against_a_smaller_model(budget, more):
    size = brentq(lambda n: 6 * n * (20 * n) - budget, 0, 100)

    def cost(parameters, trained, generated):
        return 6 * parameters * trained + 2 * parameters * generated

    tokens = 20 * size
    return size, brentq(lambda t: cost(size, tokens, t) - cost(size / 2, more * tokens, t), 0, 1e5)


def orthogonalise_by_hand(matrix, row, column, which):
    u, _, v_transposed = torch.linalg.svd(T(matrix))
    x = T(matrix) / torch.linalg.matrix_norm(T(matrix))
    values = torch.linalg.svdvals(1.5 * x - 0.5 * x @ x.T @ x)
    return (u @ v_transposed)[row, column], values.max() if which == "larger" else values.min()


def reinforce_by_hand(tenths, rewards, baseline, sampled, logit):
    logits = T(tenths).log().requires_grad_()
    surrogate = (rewards[sampled] - baseline) * logits.log_softmax(-1)[sampled]
    expected = logits.softmax(-1) @ T(rewards)
    return [torch.autograd.grad(each, logits)[0][logit] for each in (surrogate, expected)]


def derive_that_a_baseline_adds_no_bias(p, rewards):
    scores = torch.autograd.functional.jacobian(
        lambda x: F.logsigmoid(x * T([1, -1])), T(p).logit()
    )
    yield brentq(lambda b: ((T(rewards) - b) * scores).diff().item(), -1, 10)


def advantages_of_a_group(rewards, reply, rate, small):
    outcomes, chance = outcomes_of_tries(rate, small)
    advantages = F.layer_norm(T(rewards), [len(rewards)], eps=0)
    return advantages[reply], chance[outcomes.std(dim=1) == 0].sum()


def clipped_tokens_by_hand(old, new, advantages):
    policy = T(new).requires_grad_()
    ratio = policy / T(old)
    objective = torch.minimum(ratio * T(advantages), ratio.clamp(0.8, 1.2) * T(advantages)).sum()
    return objective.detach(), [(torch.autograd.grad(objective, policy)[0] == 0).tolist()]


def kl_weight_against_reward_hacking(rewards, nats):
    kl = F.kl_div(-T(nats), torch.eye(3).double(), reduction="none").sum(dim=1)
    betas = torch.arange(1, 10_000) / 10_000
    good = betas[(T(rewards) - betas[:, None] * kl).argmax(dim=1) == 1]
    return good.min(), good.max()


def rejection_sampling_by_hand(rates):
    (outcomes, easy), (_, hard) = (outcomes_of_tries(rate, 2) for rate in rates)
    return 100 * (easy + hard) @ outcomes.sum(dim=1), 100 * (easy - hard) @ outcomes.amax(dim=1)


def pass_at_k_by_hand(samples, correct, k):
    is_correct = torch.arange(samples) < T(correct)[:, None]
    for size in (1, k):
        yield is_correct[:, torch.combinations(torch.arange(samples), size)].any(-1).double().mean()


def paired_bootstrap_by_hand(before, after, resample):
    def difference(prompts):
        return T(after)[prompts].mean(dim=-1) - T(before)[prompts].mean(dim=-1)

    every_resample = torch.cartesian_prod(*[torch.arange(len(before))] * len(before))
    return difference(torch.tensor(resample) - 1), (difference(every_resample) <= 0).double().mean()
