import numpy as np
import pytest
from numpy.testing import assert_allclose

from uplift_core import UpliftError
from uplift_core.evaluation.ranks import CORRECTIONS, aligned_ranks, rom_multipliers

# Accuracy in thousandths of four classifiers on 24 data sets: García, Fernández, Luengo and Herrera (2010).
GARCIA = """
752 773 785 795  727 748 724 713  736 716 585 638  994 861 880 791  508 553 575 515  535 536 513 471
967 871 954 532  831 807 819 768  745 702 719 705  709 572 669 607  722 728 725 732  967 947 953 960
832 752 802 691  998 992 482 910  963 963 954 926  982 953 932 630  978 773 834 849  854 787 841 779
965 984 995 947  924 887 861 804  929 942 931 921  837 643 602 554  972 956 944 922  958 959 964 964
"""


def test_a_small_table_worked_by_hand():
    test = aligned_ranks([(10, 7, 4), (9, 10, 2), (20, 12, 13), (6, 5, 1)])

    assert_allclose(test.mean_ranks, [3.125, 6.375, 10])
    assert_allclose([test.statistic, test.p_value()], [5.312281, 0.070219], atol=1e-6)
    # z is 3.25 and 6.875 over the root of 3 * 13 / 6.
    assert_allclose(test.p_values_against(0), [1, 0.2024, 0.0070], atol=1e-4)


@pytest.mark.parametrize("unit", [1e-3, 1e-14, 1e9 / 7])
def test_the_published_example_in_any_unit(unit):
    test = aligned_ranks(np.array(GARCIA.split(), dtype=float).reshape(24, 4) * unit)

    assert_allclose(test.mean_ranks, [29.354167, 46.770833, 46.958333, 70.916667], atol=1e-6)
    assert test.statistic == pytest.approx(22.267109, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "published"),
    [("holland", [0.0074, 0.0074]), ("finner", [0.0054, 0.0045]), ("rom", [0.0074, 0.0074]), ("li", [0.0054, 0.0037])],
)
def test_corrections_give_table_3_of_gubela_lessmann_and_stoecker(name, published):
    """The paper prints no raw p-values; these two are solved from its corrected ones."""
    corrected = CORRECTIONS[name]([0.0054, 0.00372, 1e-7, 1e-7, 1e-7, 1e-7])

    assert corrected.round(4).tolist() == [*published, 0, 0, 0, 0]


def test_rom_multipliers():
    assert_allclose(rom_multipliers(6), [1, 2, 2.962963, 3.932835, 4.905335, 5.878810], atol=1e-6)


@pytest.mark.parametrize("name", CORRECTIONS)
@pytest.mark.parametrize("raw", [[0.3], [0, 1], [0.9, 0.01, 0.5, 0.5, 0.99]])
def test_a_correction_never_lowers_a_p_value_or_passes_one(name, raw):
    corrected = CORRECTIONS[name](raw)

    assert (corrected >= np.array(raw) - 1e-12).all()
    assert corrected.max() <= 1


def test_identical_methods_do_not_differ():
    test = aligned_ranks([(3, 3, 3), (5, 5, 5)])

    assert (test.statistic, test.p_value(guarded=True)) == (0, 1)
    assert test.p_values_against(0, guarded=True).tolist() == [1, 1, 1]


def test_the_guard_holds_the_level_where_methods_come_in_two_families():
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(2000, 10, 2)).repeat(5, axis=2) + 0.1 * rng.normal(size=(2000, 10, 10))
    tests = [aligned_ranks(table) for table in tables]

    assert np.mean([test.p_value() < 0.05 for test in tests]) > 0.12
    assert np.mean([test.p_value(guarded=True) < 0.05 for test in tests]) < 0.065
    assert np.mean([test.p_values_against(0, guarded=True)[-1] < 0.05 for test in tests]) < 0.065
    assert aligned_ranks(tables[0] + 4 * (np.arange(10) < 5)).p_value(guarded=True) < 0.01


@pytest.mark.parametrize("values", [[(1, 2)], [(1,), (2,)], [(1, np.nan), (2, 3)]])
def test_a_table_that_cannot_be_ranked_is_refused(values):
    with pytest.raises(UpliftError, match="at least two"):
        aligned_ranks(values)
