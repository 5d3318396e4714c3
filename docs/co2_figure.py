"""Remake the README's figure: python docs/co2_figure.py"""

from pathlib import Path

import plumbfit as pf

data = pf.datasets.co2().query("year >= 1994")
fit = pf.fit("co2 ~ year + fourier(year, 1, 2)", data)
figure = fit.plot(draws=fit.sample(seed=1), over=(1994, 2004))
figure.axes[0].set_ylabel("CO₂ at Mauna Loa (ppm)")
figure.set_size_inches(8, 3.4)
figure.savefig(Path(__file__).with_name("co2.png"), dpi=170)
