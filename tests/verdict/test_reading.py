import numpy as np
import pytest
import xarray as xr

import plumbfit as pf
from plumbfit.verdict import read_draws

RNG = np.random.default_rng(0)
W, SIGMA, ALPHA = RNG.normal(size=(2, 5, 2)), RNG.random((2, 5)), RNG.random((2, 5))
A, B = W[..., 0], W[..., 1]


@pytest.fixture
def problem(line):
    return pf.fit("y ~ x", line, alpha=pf.Gamma(2, 1)).problem


def labelled(values, labels):
    return xr.DataArray(values, {"k": labels}, ("chain", "draw", "k"))


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (W, None),
        ({"w": W.tolist()}, None),
        ({"posterior": {"w": W}}, None),
        ({"x": B, "Intercept": A}, None),
        (labelled(W[..., ::-1], ["x", "Intercept"]), None),
        (labelled(W[..., ::-1], [1, 0]), None),
        (xr.Dataset({"w": labelled(W, ["Intercept", "x"]).transpose("k", "draw", "chain")}), None),
        (labelled(W, ["a", "b"]), {"w": "w"}),
        ({"beta": W}, {"w": "beta"}),
        ({"theta": W}, {"theta": "w"}),
        ({"alpha": A, "beta": B}, {"Intercept": "alpha", "x": "beta"}),
        ({"alpha": A, "beta": B}, {"alpha": "Intercept", "beta": "x"}),
        ({"alpha": A, "beta": B[..., None]}, {"w": ["alpha", "beta"]}),
        ({"b": W[..., ::-1]}, {"Intercept": "b[1]", "x": "b[0]"}),
        ({"Intercept": A, "slope": B}, {"x": "slope"}),
    ],
)
def test_the_weights_are_found(problem, source, names):
    found = read_draws(problem, source, names)
    assert list(found.data_vars) == ["w"]
    assert list(found["term"].values) == ["Intercept", "x"]
    np.testing.assert_array_equal(found["w"], W)


def test_levels_are_found_as_bambi_names_them():
    fit = pf.fit("y ~ g", {"g": list("abcabc"), "y": [1.0, 2, 3, 2, 3, 5]})
    found = read_draws(fit.problem, {"Intercept": ALPHA, "g": labelled(W[..., ::-1], ["c", "b"])})
    np.testing.assert_array_equal(found["w"], np.dstack([ALPHA, W]))


def test_a_column_may_be_called_w_or_sigma(line):
    fit = pf.fit("y ~ 0 + w + sigma", line | {"w": line["x"], "sigma": line["err"]})
    found = read_draws(fit.problem, {"w": A, "sigma": B})
    assert list(found.data_vars) == ["w"]
    np.testing.assert_array_equal(found["w"], W)


def test_alpha_and_beta_are_never_guessed(problem):
    source = {"w": W, "alpha": ALPHA, "beta": ALPHA, "sigma": SIGMA}
    found = read_draws(problem, source)
    assert "alpha" not in found
    np.testing.assert_allclose(found["beta"], SIGMA**-2)
    assert "Used 'w', 'sigma'. Ignored 'alpha', 'beta'." in found.attrs["reading"]
    assert "names={'alpha': 'alpha'}" in found.attrs["reading"]
    named = read_draws(problem, source, {"alpha": "alpha", "sigma": None})
    assert list(named.data_vars) == ["w", "alpha"]
    assert read_draws(problem, named).equals(named)


@pytest.mark.parametrize(
    ("source", "names", "message"),
    [
        ({"alpha": A, "beta": B}, None, "They have 'alpha', 'beta'.*never guessed"),
        ({"Intercept": A}, None, "none for 'x'"),
        ({"w": np.where(np.arange(5)[:, None] == 3, np.nan, W)}, None, "NaN in chain 0, draw 3"),
        ({"w": W, "sigma": SIGMA * np.inf}, None, "'sigma' is infinite"),
        ({"w": W, "sigma": -SIGMA}, None, "sigma must be positive"),
        ({"w": W[0]}, None, r"\(chain, draw, 2\).*\(5, 2\)"),
        ({"w": W[..., :1]}, None, r"\(chain, draw, 2\)"),
        ({"w": W[:, :0]}, None, "has shape"),
        ({"w": W, "sigma": SIGMA[:1]}, None, r"\(1, 5\)"),
        ({"w": W, "sigma": np.abs(W)}, None, "one number"),
        ({"w": [W[0], W[1, :3]]}, None, "differ in length"),
        ({"w": np.full(W.shape, "a")}, None, "real numbers"),
        (labelled(W, ["x", "z"]), None, "'z' that are not among the terms"),
        (labelled(W, ["x", "x"]), None, "repeat"),
        ({"theta": W}, {"w": "thetta"}, "Did you mean 'theta'"),
        ({"w": W}, {"slope": "b"}, "no unknown of this model"),
        ({"w": W}, ["w"], "must be a dict"),
        (xr.DataTree.from_dict({"prior": xr.Dataset()}), None, "no posterior group"),
        ("absent.nc", None, "no file"),
        (__file__, None, "NetCDF"),
        (3, None, "not int"),
    ],
)
def test_bad_draws_are_refused(problem, source, names, message):
    with pytest.raises(pf.InputError, match=message):
        read_draws(problem, source, names)


def test_a_netcdf_file_keeps_its_meaning(line, tmp_path):
    fit = pf.fit("y ~ x", line, alpha=pf.Gamma(2, 1))
    draws = fit.draw(10, seed=0)
    draws["sample_stats"] = xr.Dataset({"diverging": (("chain", "draw"), np.eye(1, 10) > 0)})
    draws.to_netcdf(path := tmp_path / "draws.nc", engine="h5netcdf")
    found = read_draws(fit.problem, path)
    assert found.equals(draws["posterior"].to_dataset())
    assert "1 divergence." in found.attrs["reading"]


def write_chain(path, chain, head="# method = sample\n", before="# Adaptation terminated\n"):
    rows = "".join(
        f"-7,0,{a!r},{b!r},{s!r}\n"
        for a, b, s in np.column_stack([W[chain], SIGMA[chain]]).tolist()
    )
    path.write_text(f"{head}lp__,divergent__,b.1,b.2,sigma\n{before}{rows}# Elapsed Time\n")
    return path


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"before": "0,1,9,9,9\n0,1,8,8,8\n# Adaptation terminated\n# Step size = 0.5\n"},
        {"head": "# method = variational\n", "before": "# eta = 1\n0,0,9,9,9\n"},
    ],
    ids=["plain", "saved warm-up", "variational"],
)
def test_cmdstan_files_are_read(problem, tmp_path, layout):
    paths = [write_chain(tmp_path / f"{chain}.csv", chain, **layout) for chain in range(2)]
    for names in ({"w": "b"}, {"Intercept": "b[1]", "x": "b[2]"}):
        found = read_draws(problem, paths, names)
        np.testing.assert_array_equal(found["w"], W)
        np.testing.assert_array_equal(found["sigma"], SIGMA)
        assert "divergence" not in found.attrs["reading"]


def test_cmdstan_chains_must_match(problem, tmp_path):
    longer = write_chain(tmp_path / "b.csv", 1, before="0,0,9,9,9\n")
    with pytest.raises(pf.InputError, match="has 6 draws"):
        read_draws(problem, [write_chain(tmp_path / "a.csv", 0), longer], {"w": "b"})


def test_a_ragged_variable_that_is_not_needed_is_ignored(problem):
    found = read_draws(problem, {"w": W, "steps": [[1], [1, 2]]})
    assert "Ignored 'steps'" in found.attrs["reading"]


def test_one_chain_picked_by_its_label_is_a_chain(problem):
    found = read_draws(problem, labelled(W, ["Intercept", "x"]).isel(chain=1))
    np.testing.assert_array_equal(found["w"], W[1:])
    with pytest.raises(pf.InputError, match="single chain, add an axis"):
        read_draws(problem, W[1])


def test_a_beta_that_contradicts_sigma_is_pointed_out(problem):
    for power, said in ((-2.0, False), (-1.0, True)):
        found = read_draws(problem, {"w": W, "sigma": SIGMA, "beta": SIGMA**power})
        assert ("'beta' is not sigma⁻²" in found.attrs["reading"]) == said


def test_working_weights_are_kept_only_if_they_give_w(line):
    problem = pf.fit("y ~ powers(x, 2)", line).problem
    v = RNG.normal(size=(2, 5, 3))
    w = problem.basis.named(v)
    found = read_draws(problem, {"w": w, "v": v})
    np.testing.assert_array_equal(read_draws(problem, found)["v"], v)
    for other in (v * (1 + 1e-12), v[:, :3], v * np.inf):
        assert "v" not in read_draws(problem, {"w": w, "v": other})


def test_pathfinder_writes_spaces_and_infinities(problem, tmp_path):
    rows = "".join(f"-inf, -7, {a!r}, {b!r}\n" for a, b in W[0].tolist())
    (path := tmp_path / "p.csv").write_text(
        f"# method = pathfinder\nlp_approx__, lp__, w.1, w.2\n{rows}"
    )
    np.testing.assert_allclose(read_draws(problem, path)["w"], W[:1])


@pytest.mark.parametrize("header", ["W.1.1,W.2.1,W.1.2,W.2.2", "W[1,1],W[2,1],W[1,2],W[2,2]"])
def test_the_elements_of_a_cmdstan_matrix(problem, tmp_path, header):
    rows = "".join(f"{a},9,{b},9,{a},{b}\n" for a, b in W[0].tolist())
    (path := tmp_path / "m.csv").write_text(f"{header},row.1.1,row.1.2\n{rows}")
    for names in ({"Intercept": "W[1,1]", "x": "W[1, 2]"}, {"w": ["W.1.1", "W.1.2"]}, {"w": "row"}):
        np.testing.assert_allclose(read_draws(problem, path, names)["w"], W[:1])
    with pytest.raises(pf.InputError, match=r"matrix.*W\[1,1\]"):
        read_draws(problem, path, {"w": "W"})


@pytest.mark.parametrize("digits", [3, 4])
@pytest.mark.parametrize("n", [12, 2000, 50_000])
def test_few_significant_figures_are_no_fault_of_the_draws(tmp_path, n, digits):
    rng = np.random.default_rng(n)
    x = rng.uniform(0, 10, n)
    fit = pf.fit("y ~ x", {"x": x, "y": 1 + 2 * x + 1.03 * rng.normal(size=n)}, prior="flat")
    draws = fit.draw(1000, seed=1, chains=4)["posterior"]
    values = np.dstack([draws["w"], draws["sigma"]])

    def status(values):
        paths = [tmp_path / f"{k}.csv" for k in range(4)]
        for path, chain in zip(paths, values, strict=True):
            np.savetxt(path, chain, f"%.{digits}g", ",", header="w.1,w.2,sigma", comments="")
        return fit.verify(paths).status

    assert status(values) != "fail"
    assert status(values + np.array([0.5, 0, 0])) == "fail"
