"""Chooses which of a flow's models to vary next, from what they reached."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from random import Random

from bot.search.aim import BASE, CLASS, FILE, FUNCTION, HEAD, LINES, Aim, Site
from bot.search.attempts import Attempt
from bot.search.chooser import Chooser
from bot.search.ops import Ops, Weights, family_of, keys_of
from bot.suites.generated.model import Model, Tensor
from bot.suites.generated.recipes import Recipe

SCAN = 80  # seeds, after which a change is taken to need more than a new op
MANY_NODES = 30  # as a recurrent layer has, which takes ten times as long
BORROWED = 0.35  # the share of seeds that come from tests
COLD = 0.1  # the heat of a model that has nothing to do with the change


@dataclass(eq=False)
class Parent:
    """A model that is worth varying. One that fails is varied only until its op works."""

    model: Model
    near: frozenset[Site]  # the statements that it ran in the changed files
    keys: set[str]  # of the ops in its lowered graph
    nodes: int  # in that graph. They stand for its cost, since a time would differ between runs
    is_left_out: bool  # whether the backend left one of those to a kernel
    is_fixed: bool
    is_moved: bool  # whether the sides give it different programs
    has_failed: bool
    children: int = 0
    # Its descendants that came no nearer. They share its turns, lest their number drown it out.
    relatives: list["Parent"] = field(default_factory=list)

    @property
    def plainness(self) -> float:
        """Each call, odd property or op left to a kernel can keep a variation from mattering."""
        tensors, plain = self.model.tensors.values(), Tensor(())
        names = ("dtype", "layout", "held", "dynamic")
        odd = sum(any(getattr(each, n) != getattr(plain, n) for each in tensors) for n in names)
        # A model of lone numbers has no sizes or layout to vary.
        substance = (0.04, 0.3, 1)[min(2, max((len(each.shape) for each in tensors), default=0))]
        burden = len(self.model.calls) + odd + self.model.is_in_branch + 1.5 * self.is_left_out
        return math.pow(0.5, burden) * substance / (1 + self.nodes / MANY_NODES) ** 2


class Explorer:
    def __init__(
        self,
        flow: str,
        aim: Aim,
        ops: Ops,
        seed: int,
        seeds: Sequence[str],
        examples: Sequence[str] = (),  # the models of tests, the most promising first
    ) -> None:
        self.flow, self._aim, self._ops = flow, aim, ops
        self._random = Random(f"{seed} {flow}")
        self._chooser = Chooser(flow, aim, ops, self._random)
        self._named = ops.making(aim.keys)
        self._waiting = [Recipe(flow, model) for model in seeds]  # these come first
        self._examples = [Recipe(flow, model) for model in examples]
        self._parents: list[Parent] = []
        self._origins: dict[tuple[str, int], Parent] = {}
        self._seen: set[object] = set()  # statements, and what became of each op
        self._runs: Counter[Site] = Counter()  # how many seeds ran each near statement
        self._spent: Counter[Site] = Counter()  # the children of the models that it made hot
        self._has_reached = False  # whether a model ran a changed statement
        self._seeds = [1, 1]  # the models on each side that had no parent
        self.novel: list[tuple[Model, set[Site]]] = []  # each with the statements it added
        self.idle = 0  # models since the last new branch
        self.seconds = 0.0

    @property
    def reached(self) -> set[Site]:
        return set(self._runs)

    def recipes(self, count: int) -> list[Recipe]:
        self._has_reached = any(map(self._aim.is_changed, self._runs))
        heats = {each: self._heat(each.model, each.near) for each in self._parents}
        self._chooser.favour(self._leading_keys(), has_reached=self._has_reached)
        # New ops are tried until one reaches the change, and now and then after that.
        is_warm = self._has_reached or self._seeds[HEAD] > SCAN
        is_near = any(self._nearness(each.near) > FUNCTION for each in heats)
        fresh = 0.2 if is_warm else 0.3 if is_near else 0.5
        found = []
        for _ in range(count):
            if self._waiting:
                found.append(self._waiting.pop(0))
            elif not heats or self._random.random() < fresh:
                found.append(self._new_seed())
            else:
                found.append(self._child_of(self._next_parent(heats)))
        return found

    def _new_seed(self) -> Recipe:
        """A test's model can hold a pattern of several ops, which chance would seldom build."""
        if self._examples and self._random.random() < BORROWED:
            return self._examples.pop(0)
        return self._chooser.fresh(self._chooser.next_op())

    def _leading_keys(self) -> Weights:
        """What the diff names, and the kin of ops that came near it, such as all convolutions."""
        keys = dict(self._aim.keys)
        for parent in (each for each in self._parents if len(each.model.calls) == 1):
            for key in parent.keys:
                keys[key] = max(keys.get(key, 0), self._nearness(parent.near) / len(parent.keys))
        return keys

    def _next_parent(self, heats: dict[Parent, float]) -> Parent:
        """A family gains nothing by its number, nor do many cold families together."""
        families: dict[frozenset[str], dict[Parent, float]] = defaultdict(dict)
        for parent, heat in heats.items():
            family = family_of(parent.model)
            tiredness = (1 + self._chooser.tries[family] / 30) * (1 + parent.children / 20)
            tiredness *= (1 + parent.children / 10) ** 2 if parent.has_failed else 1
            worth = math.pow(heat + LINES * (parent.is_fixed or parent.is_moved), 3)
            families[family][parent] = worth * parent.plainness / tiredness
        best = sorted(families, key=lambda each: -max(families[each].values()))
        shares = {each: max(families[each].values()) / rank for rank, each in enumerate(best, 1)}
        return self._chooser.draw(families[self._chooser.draw(shares)])

    def _child_of(self, parent: Parent) -> Recipe:
        """It can also be another of torch's samples of the op, which may be a better start."""
        parent.children += 1
        pull = self._nearness(parent.near)
        self._spent.update([each for each in parent.near if self._pull(each) > pull / 2])
        op, *others = parent.model.ops
        chance = 0 if others else 0.35 if parent.is_left_out else 0.15
        if self._random.random() < chance and self._chooser.has_untried_sample(op):
            return self._chooser.fresh(op)
        varied = parent
        if parent.relatives and self._random.random() < min(0.5, parent.children / 100):
            varied = self._chooser.draw({each: each.plainness for each in parent.relatives})
        recipe = self._chooser.varied(varied.model, to_mend=parent.has_failed)
        self._origins[recipe.model, recipe.seed] = parent
        return recipe

    def _heat(self, model: Model, near: Iterable[Site]) -> float:
        named = max((self._named.get(op, 0) for op in model.ops), default=0)
        return COLD + self._nearness(near) + 2 * math.sqrt(named)

    def _nearness(self, near: Iterable[Site]) -> float:
        return max(map(self._pull, near), default=0)

    def _pull(self, statement: Site) -> float:
        """It counts by how near to the change it is and by how few seeds run it, and wears off."""
        rarity = min(2, math.log((self._seeds[statement[0]] + 1) / self._runs[statement]))
        # Once the change is reached, a rare branch beside it is more likely a distraction.
        is_aside = self._has_reached and not self._aim.is_changed(statement)
        wear = self._spent[statement] / (12 if is_aside else 80)
        return self._aim.weight(statement) * rarity / math.sqrt(1 + wear)

    def news_in(self, attempt: Attempt) -> set[object]:
        case = attempt.case
        fates = {(op, True) for op in case.delegated or ()}
        fates |= {(op, False) for op in case.undelegated or ()}
        return {*(attempt.ran - self._seen), *(fates - self._seen)}

    def parent_of(self, recipe: Recipe) -> Parent | None:
        return self._origins.get((recipe.model, recipe.seed))

    def learn(self, recipe: Recipe, attempts: Sequence[Attempt], *, is_fixed: bool = False) -> None:
        """`attempts` are one model's, with the head's last. A recipe can give no model."""
        if not attempts:
            for name in recipe.variations:
                self._chooser.note(name, False)
            return
        parent, last, news = self.parent_of(recipe), attempts[-1], self.news_in(attempts[-1])
        child = self._as_parent(attempts, is_fixed)
        if parent and parent.has_failed and last.has_failed:
            self.idle += 1
            return  # Its variations are not to blame.
        parent = None if parent and parent.has_failed else parent
        if parent and last.has_failed and recipe.variations[1:]:
            # Another may have spoiled the first, which has used up its turn all the same.
            self._waiting.append(recipe._replace(variations=recipe.variations[:1]))
        gained = child.near - self._runs.keys()
        # Children would make common whatever their parents were chosen for.
        self._runs.update(gained if parent else child.near)
        for side in () if parent else (HEAD, BASE)[: len(attempts)]:
            self._seeds[side] += 1
        is_as_hot = not parent or self._heat_on_head(child) > 0.7 * self._heat_on_head(parent)
        is_dropped = bool(parent and child.is_left_out and not parent.is_left_out)
        for name in recipe.variations:
            self._chooser.note(name, is_as_hot and not last.has_failed and not is_dropped)
            if last.has_failed:
                self._chooser.note_error(name, last.case.error)
        new_ops = {*last.model.ops} - {*(parent.model.ops if parent else ())}
        for op in new_ops:
            self._chooser.note(op, not last.has_failed and child.nodes < MANY_NODES)
        is_new = bool(gained or news)
        self.idle = 0 if is_new and (child.near or not self._aim.paths) else self.idle + 1
        kin = [each for each in self._parents if family_of(each.model) == family_of(last.model)]
        if last.has_failed:
            # A backend may take an op in only one form, and torch's samples may lack that form.
            if not (parent or kin) and self._heat(child.model, child.near) > CLASS:
                self._parents.append(child)
            return
        if not child.is_left_out:
            self._parents = [
                each for each in self._parents if not (each.has_failed and each in kin)
            ]
        self._seen |= news
        if statements := {each for each in last.ran if each in news}:
            self.novel.append((last.model, statements))
        if self._is_a_new_start(child, parent, gained, is_new):
            self._parents.append(child)
        elif parent and is_as_hot and (is_new or new_ops):
            parent.relatives.append(child)

    def _as_parent(self, attempts: Sequence[Attempt], is_fixed: bool) -> Parent:
        model, case, _ = attempts[-1]
        near = frozenset(s for attempt in attempts for s in attempt.ran if s[1] in self._aim.paths)
        keys = set(filter(self._ops.can_make, keys_of(case.delegated, case.undelegated)))
        is_moved = attempts[0].case.fingerprint != case.fingerprint
        nodes = sum([*(case.delegated or {}).values(), *(case.undelegated or {}).values()])
        is_left_out = bool(keys & keys_of(case.undelegated))
        return Parent(
            model, near, keys, nodes, is_left_out, is_fixed, is_moved, attempts[-1].has_failed
        )

    def _heat_on_head(self, parent: Parent) -> float:
        """Only some models run on the base, so its statements would make an unfair comparison."""
        return self._heat(parent.model, (each for each in parent.near if each[0] == HEAD))

    def _is_a_new_start(
        self, child: Parent, parent: Parent | None, gained: Iterable[Site], is_new: bool
    ) -> bool:
        blocks, differs = self._aim.blocks, child.is_fixed or child.is_moved
        if not parent:
            return is_new or differs or self._heat(child.model, child.near) > FILE
        # From inside a changed function, the rest of its file is no step forward.
        is_inside = any(each[1:3] in blocks for each in parent.near)
        is_nearer = any(each[1:3] in blocks or not is_inside for each in gained)
        is_taken = parent.is_left_out and not child.is_left_out
        # With no change to aim at, any new branch is a start.
        is_further = is_new and (is_taken or not self._aim.paths)
        return is_nearer or is_further or (differs and not parent.is_moved)
