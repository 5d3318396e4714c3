"""Saved fits of equations, and of formulas with unknowns."""

import pickle

import numpy as np
import pytest

import plumbfit as pf
from tests.saving import cases
from tests.saving.test_saving import rewrite
from tests.saving.version_4.make import FITS, FOLDER, numbers


@pytest.mark.parametrize("name", ["formula", "no_weights", "step"])
def test_a_loaded_or_unpickled_curve_gives_the_same_numbers_and_updates(name, tmp_path):
    formula, options = FITS[name]
    fit, more = pf.fit(formula, cases.table(), **options), cases.table(12, seed=1)
    fit.save(tmp_path / "fit.nc")
    for again in (pf.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert numbers(again) == numbers(fit)
        assert numbers(again.update(more)) == numbers(fit.update(more))


def test_a_curve_with_the_users_own_function_is_refused_before_writing(tmp_path):
    def rise(x, rate):
        return 1 - np.exp(-rate * x)

    fit = pf.fit("y = a * rise(x, r)", cases.table(), unknown={"r": (0.01, 5)})
    with pytest.raises(pf.InputError, match=r"your own rise\(\).*Write that out"):
        fit.save(tmp_path / "fit.nc")
    assert list(tmp_path.iterdir()) == []


def curve(**parts):
    return lambda header: header["design"]["curve"].update(parts)


def component(**parts):
    return lambda header: header["model"]["components"]["tuple"][0]["fields"].update(parts)


def nested(items):
    return {"tuple": list(map(nested, items))} if isinstance(items, list) else items


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (curve(summands=["w0 * print(x1)"]), "cannot hold"),
        (curve(summands=["w0 * x1.real"]), "cannot hold"),
        (curve(summands=["w0 * f0(x1)"]), "cannot hold"),
        (curve(summands=["w0 * x9"]), "'x9', which stands for nothing"),
        (curve(summands=["w0 * u2"]), "'u2', which stands for nothing"),
        (curve(summands=["w0 * exp"]), "'exp', which stands for nothing"),
        (curve(summands=["exp(w0)"]), "not linear"),
        (curve(summands=["w0 *"]), "cannot be read"),
        (curve(summands=["-" * 20_000 + "w0"]), "cannot be read"),
        (curve(summands=["w0" + " " * 500_000]), "larger than the limit"),
        (curve(summands=["w0 / 0"]), "finite at its reference"),
        (curve(summands=[]), "does not follow"),
        (curve(reference=[1.0]), "finite reference"),
        (curve(unknowns=["p", "p"]), "a name of its own"),
        (lambda h: h["design"]["curve"]["inputs"]["columns"].update(formula="open(x)"), "'open'"),
        (lambda h: h["model"].update(components={"tuple": []}), "come together"),
        (component(priors=nested([1.0, 2.0])), "needs a hyperprior"),
        (component(order=nested([[0, 7]])), "at most once"),
        (component(swapped=nested([[[[0, 0]]]])), "at most once"),
        (component(swapped=nested([])), "pairs that change places"),
        (component(width=-1.0), "finite and positive"),
    ],
)
def test_a_damaged_curve_is_refused(edit, reason, tmp_path):
    (path := tmp_path / "fit.nc").write_bytes((FOLDER / "ordered.nc").read_bytes())
    rewrite(path, edit)
    with pytest.raises(pf.InputError, match=reason):
        pf.load(path)
