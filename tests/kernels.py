"""Kernels that people write, on random operands. They reach strategies that arbitrary programs seldom do."""

import re

import numpy as np
from programs import Case, Generator, commands

# Capitals from X on are dense, and the other matrices sparse. A vector may be either.
FORMS = [
    "R(i, j) = X(i, k) * Y(k, j)",
    "R(i, j) = min(k, X(i, k) + Y(j, k))",
    "R(i, j) = X(j, i) - Y(i, j)",
    "R(i, j) = A(i, k) * X(k, j)",
    "R(i, j) = A(i, k) * B(k, j)",
    "R(i, j) = A(i, j) + B(i, j)",
    "R(i, j) = A(i, j) * B(i, j)",
    "R(i, j) = A(i, j(::2)) - B(i, j(::2))",
    "R(i, j) = A(i, j) * X(i, k) * Y(j, k)",
    "R(i) = A(i, j) * u(j)",
    "R(i) = A(i, j) * B(j, k) * u(k)",
    "R(i, j) = max(k, A(i, k) * B(k, j))",
    "R(i, j) = prod(k, A(k, i) * B(k, j))",
    "R(j) = min(i, A(i, j))",
    "R(i) = max(j, A(i, j) - u(i))",
    "R(i, j) = A(i, j) * (sum(k, A(i, k) > A(i, j)) < 2)",
    "R(i) = sum(j, (A(i, j) - u(j)) * (A(i, j) - u(j)))",
    "R(j) = sum(i, (A(i, j) - u(j)) * v(i))",
    "R(i, k) = sum(j, (A(i, j) + u(j)) / v(j) * X(j, k))",
    "R(i) = sum(j, (A(i, j) + B(i, j) - sum(k, X(i, k) * Y(j, k))) * u(j))",
    "R = sum(i, j, (u(i) * v(j) - A(i, j)) ** 2)",
    "R(i) = a(i + k) * b(k)",
    "R(i, j) = (abs(i - j) <= 6) * X(i, k) * Y(j, k)",
    "R(i) = A(i, j) * u(j) * (j <= i)",
    "R(i) = cumsum(i, u(i))",
    "R(i, j) = cummax(i, X(i, j)) + cumsum(j, A(i, j))",
    "R(i, j) = min(k, A(i, k) + B(k, j)); fill A: inf, B: inf",
    "R(i) = logsumexp(j, real(A(i, j))); fill A: -inf",
    "R(j) = var(i, A(i, j))",
    "R(i, j) = 2 * A(i, j)",
    "R(i, j) = exp(real(A(i, j)) - real(v(i))); fill A: -inf",
    "R(i, j) = 2 * X(i, j) - X(i - 1, j + 2) - X(i + 1, 3 - j); pad X",
    "R(i, j) = X(i, j) + X(i, 2*j + k - 3) * u(k); pad X",
    "R(i) = (u(i) - sum(j, A(i, j) * R(j) * (j < i))) / (v(i) + 9); sweep i",
]
DTYPES = [np.dtype(name) for name in ("f8", "f8", "f4", "f4", "c8", "i8")]


class Awkward(Generator):
    """At times its floats share a large mean, or are so large that their products overflow."""

    def __init__(self, random):
        super().__init__(random)
        self.mean, self.huge = self.pick([0, 0, 0, 1e4]), self.chance(12)

    def values(self, shape, dtype):
        values = super().values(shape, dtype)
        if dtype.kind not in "fc":
            return values
        scale = np.finfo(dtype).max ** self.pick([0.6, 0.49, 0]) if self.huge else 1
        with np.errstate(all="ignore"):
            return ((values + self.mean) * scale).astype(dtype)


_AROUND = [  # A term, and one of its indices.
    "abs({0})",
    "cos({0})",
    "({0} + 1)",
    "({0} != 0)",
    "cumsum({1}, {0})",
    "cummax({1}, {0})",
    "({0} * ({1} < 4))",
    "({0} - mean({1}, {0}))",
    "({0} * sum({1}, {0}))",
]


def short_form(random):
    """A few accesses under one reducer. Vectors are often sparse, and any index may be the summed one."""
    indices, matrices, vectors = (
        random.sample(letters, count)
        for letters, count in (("ijk", random.choice([2, 2, 3])), ("ABCXYZ", 6), ("abuv", 4))
    )
    terms = [f"{vectors.pop()}({index})" for index in indices if random.random() < 0.4]
    while (unused := [index for index in indices if index not in "".join(terms)]) or len(terms) < 2:
        first = (unused or indices)[0]
        pair = first, random.choice([index for index in indices if index != first])
        terms.append(f"{matrices.pop()}({', '.join(random.sample(pair, 2))})")
    random.shuffle(terms)
    right = terms.pop()
    while terms:
        for _ in range(random.choice([0, 0, 1, 1, 2])):
            index = random.choice(re.findall(r"\b[ijk]\b", right))
            right = random.choice(_AROUND).format(right, index)
        joined = ["({0} * {1})"] * 4 + [
            "({0} + {1})",
            "({1} - 2 * {0})",
            "maximum({0}, {1})",
            "where(stored({1}), {0}, 2)",
        ]
        right = random.choice(joined).format(right, terms.pop())
    kept = random.randint(0, min(len(indices), 2))
    left, reduced = ", ".join(indices[:kept]), ", ".join(indices[kept:])
    right = f"{random.choice(['sum'] * 4 + ['max', 'min'])}({reduced}, {right})" if reduced else right
    return f"R({left}) = {right}" if kept else f"R = {right}"


def kernel(random, form=None, scheduled=False, laid_out=False):
    generator = Awkward(random)
    form, dtype = form or generator.pick(FORMS), generator.pick(DTYPES)
    extents = {index: generator.pick([5, 7, 12, 3, 40, 70]) for index in "ijk" if re.search(rf"\b{index}\b", form)}
    extents |= {"j": extents["i"]} if "sweep" in form else {}
    dtype = np.dtype(float) if "inf" in form and dtype.kind != "f" else dtype
    names, generator.extents, generator.filled = {}, extents, "fill" in form
    for name, subscripts in re.findall(r"\b([A-QS-Zabuv])\(((?:[^()]|\(::2\))*)\)", form):
        sizes = extents | {"k": extents["j"]} if "A(i, k) > A" in form else extents
        if name in names and "pad" in form:
            continue
        shape = tuple(
            sum(sizes[index] for index in re.findall("[ijk]", text)) * (1 + ("::2" in text)) - ("+" in text)
            for text in subscripts.split(", ")
        )
        sparse = name in "ABab" or (name in "uv" and generator.chance(15))
        format = generator.pick(["csr", "csr", "csr", "csc", "dcsr", "coo"]) if len(shape) == 2 else "s"
        format = generator.layout(shape) if laid_out and len(shape) == 2 else format
        names[name] = generator.operand(shape, dtype, format if sparse else "dense")
        generator.tensors[name] = shape, dtype
    order = form.partition("=")[0].count(",") + form.startswith("R(")
    lines = [form, *(f"schedule {command}" for command in commands(generator) if scheduled)]
    lines += [f"format R: {generator.format(order)}"] if order and generator.chance(25) and "sweep" not in form else []
    return Case("\n".join(lines), names)


def contraction(random):
    """Up to three factors over up to five indices, as in a batched product, with at times something around them."""
    generator = Awkward(random)
    generator.extents = extents = {
        index: generator.pick([2, 3, 5, 9]) for index in "ijklm"[: generator.pick([4, 4, 5])]
    }
    dtype, names, terms = generator.pick(DTYPES), {}, []
    for name in "ABC"[: generator.pick([2, 2, 3])]:
        own = random.sample(list(extents), generator.pick([2, 3, 3, 4]))
        shape = tuple(map(extents.get, own))
        names[name] = generator.operand(shape, dtype, None if generator.chance(25) else "dense")
        generator.tensors[name] = shape, dtype
        terms.append(f"{name}({', '.join(own)})")
    used = generator.shuffled(index for index in extents if index in "".join(terms))
    kept = used[: max(len(used) - generator.pick([1, 1, 2]), 1)]
    reducer, joint = generator.pick([("sum", " * ")] * 4 + [("min", " + "), ("max", " * "), ("mean", " * ")])
    right = f"{reducer}({', '.join(used[len(kept) :])}, {joint.join(terms)})"
    right = generator.pick(["{0}"] * 4 + ["{0} / 8", "cos({0})", "cumsum({1}, {0})", "{0} * ({1} < 4)"]).format(
        right, kept[0]
    )
    lines = [f"R({', '.join(kept)}) = {right}", *[f"format R: {generator.format(len(kept))}"] * generator.chance(15)]
    return Case("\n".join(lines), names)
