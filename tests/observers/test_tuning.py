import numpy as np

import echolens
from echolens.observers.tuning import tune


def bowl(settings):
    return 1 + np.log(settings["leak_rate"] / 0.03) ** 2 + np.log(settings["input_scaling"] / 2) ** 2


def test_it_finds_the_bottom_of_a_bowl_with_small_reservoirs():
    tried = []
    chosen = tune(echolens.create("reservoir", "sparse_esn"), lambda s: tried.append(s) or bowl(s), trials=50)
    assert (chosen["leak_rate"], chosen["input_scaling"], chosen["units"]) == (0.03, 2, 600)
    assert {settings["units"] for settings in tried} == {160}


def test_it_stops_after_its_trials_and_leaves_given_settings_alone():
    tried = []
    recipe = echolens.create("reservoir", "sparse_esn", leak_rate=0.9)
    tune(recipe, lambda settings: tried.append(settings) or bowl(settings), trials=3)
    assert [settings["leak_rate"] for settings in tried] == [0.9] * 3


def test_it_passes_over_settings_that_a_plugin_refuses():
    def error(settings):
        if settings["order"] == 3:
            raise echolens.InputError("Too many features.")
        return 1 / settings["order"]

    assert tune(echolens.create("reservoir", "ngrc"), error, trials=20)["order"] == 2
