import itertools
import random

from explorer.compiler.analysis.prover import Either, Relation, holds, proves


def condition(pick, nested=True):
    if nested and pick.random() < 0.25:
        return Either(condition(pick, False), condition(pick, False))
    relation = pick.choice(["=", ">=", "<=", "divisible by"])
    right = pick.randint(1, 6) if relation == "divisible by" else pick.randint(-2, 8)
    return Relation(pick.choice(["m", "m", "n", 4]), relation, right)


def test_what_is_proved_holds_for_all_small_integers():
    pick, proved = random.Random(0), 0
    worlds = [{"m": m, "n": n} for m, n in itertools.product(range(-6, 26), repeat=2)]
    for _ in range(1500):
        facts, goal = [condition(pick) for _ in range(pick.randint(0, 3))], condition(pick)
        if proves(facts, goal):
            proved += 1
            assert all(holds(goal, world) for world in worlds if all(holds(fact, world) for fact in facts))
    assert proved > 200


def test_the_rules():
    assert proves(
        [Relation("n", "divisible by", 4), Relation("n", "divisible by", 6)], Relation("n", "divisible by", 12)
    )
    assert proves([Relation("n", ">=", 1), Relation("n", "divisible by", 8)], Relation("n", ">=", 8))
    assert proves([Either(Relation("n", "=", 8), Relation("n", "=", 16))], Relation("n", "divisible by", 8))
    assert not proves([Relation("n", "divisible by", 4)], Relation("n", "divisible by", 8))
    assert not proves([Relation("m", "=", 8)], Relation("n", "=", 8))
