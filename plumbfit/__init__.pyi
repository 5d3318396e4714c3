from . import analytic as analytic
from . import datasets as datasets
from . import models as models
from . import reports as reports
from . import sklearn as sklearn
from . import testing as testing
from .choice.comparing import average as average
from .choice.comparing import compare as compare
from .choice.comparing import sweep as sweep
from .choice.comparing import validation_curve as validation_curve
from .choice.splitting import split as split
from .errors import InputError as InputError
from .fitting import Fit as Fit
from .fitting import fit as fit
from .fitting import load as load
from .spec import Exponential as Exponential
from .spec import Gamma as Gamma
from .spec import HalfCauchy as HalfCauchy
from .spec import HalfFlat as HalfFlat
from .spec import HalfNormal as HalfNormal
from .spec import HalfStudentT as HalfStudentT
from .spec import Jeffreys as Jeffreys
from .spec import LogNormal as LogNormal
from .spec import Normal as Normal
from .verdict import Verdict as Verdict

__version__: str
