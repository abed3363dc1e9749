from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st
from known import CATALOG, target_of

from envgen.compat.choose import choose
from envgen.compat.ranking import best
from envgen.inputs.cluster.groups import group_nodes
from envgen.inputs.cluster.inventory import parse_inventory
from envgen.model.query import Query
from envgen.plan.cluster.assignment import assign_images
from envgen.plan.cluster.cover import fewest

MIXED = ["k[1-2],K80,", "v[1-4],V100,", "a[1-8],A100,", "r1,RTX 5090,"]


def layout_of(rows, target):
    query = Query(CATALOG.host("linux"), target_of(target))
    groups = group_nodes(parse_inventory("\n".join(["node,gpu,driver", *rows]), GPUS), CATALOG)
    return assign_images(groups, query, CATALOG)


@given(
    st.dictionaries(st.frozensets(st.integers(0, 7), min_size=1, max_size=4), st.integers(1, 9), max_size=8)
)
def test_the_cover_is_the_smallest_and_the_best_of_its_size(needs):
    def cost(cover):
        return len(cover), sum(weight * min(need & set(cover)) for need, weight in needs.items())

    every = (cover for size in range(9) for cover in combinations(range(8), size))
    assert cost(fewest(needs)) == min(
        cost(cover) for cover in every if all(need & set(cover) for need in needs)
    )


def test_one_image_is_what_a_plain_make_would_choose():
    gpus = tuple(map(CATALOG.gpus.find, ["V100", "A100"]))
    (image,) = layout_of(["v,V100,", "a,A100,"], "torch").images
    assert image.build == choose(Query(CATALOG.host("linux", gpus), target_of("torch")), CATALOG).build.id


def test_kepler_to_blackwell_takes_two_torch_images():
    layout = layout_of(MIXED, "torch")
    assert len(layout.images) == 2
    assert [placement.verdict.outcome for placement in layout.placements] == ["works"] * 4
    assert layout.placements[0].verdict.build.cuda.startswith(("10.", "11."))


def test_what_tf1_cannot_serve_is_refused_with_a_reason():
    *served, blackwell = layout_of(MIXED, "tf1").placements
    assert all(placement.image for placement in served)
    assert blackwell.image is None
    assert "RTX 5090" in blackwell.refusal.message


def test_an_old_driver_on_one_node_holds_back_only_what_it_must():
    layout = layout_of(["old,A100,470.82.01", "new,RTX 5090,580.65.06", "same,A100,580.65.06"], "torch")
    builds = {
        placement.group.hostlist: placement.verdict and placement.verdict.build
        for placement in layout.placements
    }
    assert builds["old"].cuda.startswith("11.")
    assert builds["same"] is builds["new"]


def test_many_drivers_on_one_gpu_are_each_judged_rightly():
    drivers = ["384.81", "410", "410.10", "418.87", "450.80.02", "470.82.01", "525", "535.104.05"]
    layout = layout_of([f"n{index},K80,{driver}" for index, driver in enumerate(drivers)], "tensorflow==1.15")
    served = {placement.group.driver for placement in layout.placements if placement.image}
    assert served == {"410", "418.87", "450.80.02", "470.82.01"}


GPUS = st.sampled_from(
    ["K80", "GTX 980", "P100", "V100", "T4", "A100", "A40", "L4", "H100", "B200", "RTX 5090"]
)
DRIVERS = st.sampled_from(["", "418.87", "470.82.01", "535.104.05", "580.65.06"])


@settings(max_examples=20)
@given(st.lists(st.tuples(GPUS, DRIVERS), min_size=1, max_size=5), st.sampled_from(["torch", "tf1", "tf2"]))
def test_each_node_is_served_as_well_as_it_would_be_alone(nodes, target):
    layout = layout_of([f"n{index},{gpu},{driver}" for index, (gpu, driver) in enumerate(nodes)], target)
    for placement in layout.placements:
        query = Query(
            CATALOG.host("linux", (placement.group.identity.gpu,), placement.group.driver), target_of(target)
        )
        alone = best(query, CATALOG)
        assert (placement.verdict and placement.verdict.outcome) == (alone and alone.outcome)
    assert {image.build for image in layout.images} == {p.image for p in layout.placements if p.image}
