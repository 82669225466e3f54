"""Draws the shapes on which each operation is timed."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

KINDS = ["large", "tiny", "thin", "odd", "transposed", "broadcast"]
Sizes = list[int]


@dataclass(frozen=True)
class Input:
    shape: Sizes
    transposed: bool = False
    low: float = -2
    high: float = 2
    distinct: bool = False  # for a sort, since PyTorch breaks ties as it likes


@dataclass(frozen=True)
class Case:
    inputs: list[Input]
    axis: int = -1
    numbers: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    ids_shape: Sizes = field(default_factory=lambda: [0])
    ids_limit: int = 1
    detail: str = ""
    operation: str = ""
    kind: str = ""
    backward: bool = False

    def __str__(self) -> str:
        shapes = ",".join("x".join(map(str, x.shape)) for x in self.inputs)
        words = [self.operation, self.kind, shapes, self.detail, "backward" if self.backward else "forward"]
        return " ".join(filter(None, words))


class Draw(random.Random):
    """The random choices of one case. Each method that returns a `Case` serves a family of operations."""

    def __init__(self, label: str) -> None:
        super().__init__(label)
        self.kind = label.split()[-1]

    def odd(self, low: int, high: int) -> int:
        return self.randint(low, high) | 1

    def sizes(self) -> Sizes:
        return {
            "large": [self.randint(1024, 4096), self.choice([256, 384, 512, 768, 1024])],
            "tiny": [self.randint(2, 16), self.randint(4, 32)],
            "thin": [self.randint(50_000, 200_000), self.randint(2, 12)],
            "odd": [self.odd(3, 17), self.odd(31, 199), self.odd(17, 299)],
            "transposed": [self.randint(300, 1500), self.randint(300, 1500)],
            "broadcast": [self.randint(4, 32), self.randint(64, 256), self.choice([64, 96, 128, 200, 256])],
        }[self.kind]

    def first(self, shape: Sizes | None = None) -> Input:
        return Input(shape or self.sizes(), self.kind == "transposed")

    def matrix(self) -> Input:
        *outer, rows, cols = self.sizes()
        return self.first([rows * (outer or [1])[0], cols])

    def partner(self, shape: Sizes) -> Input:
        """Of the same shape, or of one that broadcasts to it."""
        if self.kind != "broadcast":
            return Input(shape)
        kept = self.randint(1, 2 ** len(shape) - 2)
        return Input([size if kept >> axis & 1 else 1 for axis, size in enumerate(shape)])

    def along(self, *inputs: Input) -> Case:
        axis = self.randrange(len(inputs[0].shape))
        return Case(list(inputs), axis, detail=f"axis{axis}")

    def unary(self) -> Case:
        return Case([self.first()])

    def binary(self) -> Case:
        x = self.first()
        return Case([x, self.partner(x.shape)])

    def ternary(self) -> Case:
        x = self.first()
        return Case([x, self.partner(x.shape), self.partner(x.shape)])

    def axis(self) -> Case:
        return self.along(self.first())

    def order(self) -> Case:
        return self.along(replace(self.first(), distinct=True))

    def largest(self) -> Case:
        case = self.order()
        k = self.randint(1, min(case.inputs[0].shape[case.axis], 50))
        return replace(case, numbers=[k], detail=f"{case.detail} k{k}")

    def entries(self) -> Case:
        case = self.axis()
        size = case.inputs[0].shape[case.axis]
        return replace(case, ids_shape=[self.randint(size // 2, size)], ids_limit=size)

    def elements(self) -> Case:
        case = self.entries()
        shape = list(case.inputs[0].shape)
        shape[case.axis] = case.ids_shape[0]
        return replace(case, ids_shape=shape)

    def additions(self) -> Case:
        case = self.elements()
        return replace(case, inputs=[*case.inputs, Input(case.ids_shape)])

    def halves(self) -> Case:
        case = self.axis()
        case.inputs[0].shape[case.axis] += case.inputs[0].shape[case.axis] % 2
        return case

    def parts(self) -> Case:
        x = self.first()
        return self.along(x, Input(x.shape))

    def permutation(self) -> Case:
        rows, cols = self.matrix().shape
        shape = [self.randint(2, 6), max(rows // 16, 2), self.randint(2, 8), cols]
        order = [0, 1, 2, 3]
        while order == sorted(order):
            self.shuffle(order)
        return Case([self.first(shape)], numbers=order, detail="to" + "".join(map(str, order)))

    def sequences(self) -> Case:
        x = self.matrix()
        rows = x.shape[0]
        count = max(rows // self.randint(4, 100), 2)
        edges = [0, *sorted(self.sample(range(1, rows), count - 1)), rows]
        return Case([x], lengths=[end - start for start, end in pairwise(edges)], detail=f"in{count}")

    def product(self) -> Case:
        x = self.matrix()
        inner = x.shape[1]
        widest = min(2 * inner, 512) if inner < 1000 else 600
        return Case([x, Input([inner, self.randint(min(inner // 2 + 1, widest), widest)])])

    def vector(self) -> Case:
        x = self.matrix()
        rows, cols = x.shape
        return Case(self.choice([[x, Input([cols])], [Input([rows]), x]]))

    def batches(self) -> Case:
        """The second factor is the one that is transposed or broadcast."""
        *batch, rows, inner = self.heads().inputs[0].shape
        shared = [1, batch[1]] if self.kind == "broadcast" else batch
        return Case([Input([*batch, rows, inner]), self.first([*shared, inner, rows])])

    def signal(self, grouping: str) -> Case:
        """[batch, time, channels], the filters and their biases."""
        batch, time, width = {
            "large": [self.randint(2, 8), self.randint(300, 1000), self.choice([32, 48, 64])],
            "tiny": [1, self.randint(20, 32), 2],
            "thin": [self.randint(1, 4), self.randint(16_000, 48_000), 1],
        }.get(self.kind) or [self.odd(1, 5), self.odd(99, 599), self.odd(5, 31)]
        channels, out = 4 * width, 4 * self.randint(width // 2 + 1, 2 * width)
        groups = {"none": 1, "some": 4, "all": channels}[grouping]
        out = channels if grouping == "all" else out
        kernel, stride, dilation = self.randint(2, 9), self.choice([1, 1, 2, 4]), self.choice([1, 1, 2])
        inputs = [self.first([batch, time, channels]), Input([out, channels // groups, kernel]), Input([out])]
        numbers = [stride, dilation, groups, self.choice([0, kernel // 2])]
        return Case(inputs, numbers=numbers, detail="stride{} dilation{} groups{} padding{}".format(*numbers))

    def convolution(self) -> Case:
        return self.signal("none")

    def grouped(self) -> Case:
        return self.signal("some")

    def depthwise(self) -> Case:
        return self.signal("all")

    def layer(self) -> Case:
        x, weight = self.product().inputs
        return Case([x, Input(weight.shape[::-1]), Input(weight.shape[1:])])

    def heads(self) -> Case:
        """[batch, heads, rows, width]"""
        shape = {
            "large": [self.randint(1, 2), 8, self.randint(256, 512), 64],
            "tiny": [1, 2, self.randint(2, 16), 8],
            "thin": [self.randint(200, 800), 4, self.randint(2, 12), 16],
        }.get(self.kind) or [self.odd(1, 5), self.odd(2, 6), self.odd(31, 199), self.odd(17, 99)]
        return Case([Input(shape), self.first(shape), Input(shape)])

    def one_query(self) -> Case:
        q, k, v = self.heads().inputs
        longer = [*k.shape[:2], 8 * k.shape[2], k.shape[3]]
        return Case([Input([*q.shape[:2], 1, q.shape[3]]), replace(k, shape=longer), replace(v, shape=longer)])

    def gain(self) -> Case:
        x = self.first()
        return Case([x, Input(x.shape[-1:])])

    def gain_and_bias(self) -> Case:
        x, gain = self.gain().inputs
        return Case([x, gain, gain])

    def table(self) -> Case:
        x = self.matrix()
        return Case([x], ids_shape=[x.shape[0]], ids_limit=x.shape[0])

    def logits(self) -> Case:
        x = self.matrix()
        return Case([x], ids_shape=[x.shape[0]], ids_limit=x.shape[1])

    def targets(self) -> Case:
        x = self.first()
        return Case([x, Input(x.shape, low=0, high=1)])


STATEMENTS = "swiglu gate affine gaussian"  # of three operations or more, which torch.compile races too
FAMILIES: dict[Callable[[Draw], Case], str] = {
    Draw.unary: "negate abs floor round square cube sqrt rsqrt exp expm1 log log1p sin cos erf tanh sigmoid relu gelu"
    " gelu-tanh silu softplus clip sum-all max-all clone normal transpose dropout",
    Draw.binary: "add subtract multiply divide remainder pow maximum minimum less where",
    Draw.ternary: STATEMENTS,
    Draw.axis: "sum mean max min variance logsumexp softmax log-softmax flip slice pad cumsum",
    Draw.order: "argmax argmin argsort sort",
    Draw.largest: "topk",
    Draw.entries: "take",
    Draw.elements: "gather",
    Draw.additions: "scatter-add",
    Draw.halves: "split",
    Draw.parts: "concatenate stack",
    Draw.permutation: "permute",
    Draw.sequences: "sum-pool mean-pool max-pool cumsum-packed",
    Draw.product: "matmul",
    Draw.vector: "matvec",
    Draw.batches: "matmul-batched",
    Draw.convolution: "conv1d",
    Draw.grouped: "conv1d-grouped",
    Draw.depthwise: "conv1d-depthwise",
    Draw.layer: "linear",
    Draw.heads: "attention",
    Draw.one_query: "attention-of-one",
    Draw.gain: "rms-norm",
    Draw.gain_and_bias: "layer-norm",
    Draw.table: "embedding",
    Draw.logits: "cross-entropy",
    Draw.targets: "squared-error binary-cross-entropy",
}
OPERATIONS = {name: family for family, names in FAMILIES.items() for name in names.split()}
BROADCASTING = {Draw.binary, Draw.ternary, Draw.batches}
POSITIVE = {"sqrt", "rsqrt", "log", "log1p", "pow", "divide", "remainder"}
WITHOUT_GRADIENT = {"floor", "round", "less", "clone", "normal", "argmax", "argmin", "argsort"}


def draw_cases(operation: str, kinds: list[str], seed: int) -> Iterator[Case]:
    family = OPERATIONS[operation]
    for kind in kinds:
        if kind == "broadcast" and family not in BROADCASTING:
            continue
        case = replace(family(Draw(f"{seed} {operation} {kind}")), operation=operation, kind=kind)
        if operation in POSITIVE:
            case = replace(case, inputs=[replace(x, low=0.25) for x in case.inputs])
        yield case
        if operation not in WITHOUT_GRADIENT:
            yield replace(case, backward=True)
