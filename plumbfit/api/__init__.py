"""The front door: `Fit`, whose methods label what the layers below compute, a file per topic."""
