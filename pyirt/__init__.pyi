from .backend import Backend as Backend
from .cml.andersen import AndersenTest as AndersenTest
from .cml.andersen import andersen_test as andersen_test
from .cml.fit import pcmodel as pcmodel
from .cml.fit import raschmodel as raschmodel
from .cml.fit import rsmodel as rsmodel
from .cml.result import RaschFit as RaschFit
from .data.examples import example_data as example_data
from .data.files import read_responses as read_responses
from .data.responses import Responses as Responses
from .diagnostics.classical import ItemStats as ItemStats
from .diagnostics.classical import itemstats as itemstats
from .diagnostics.keys import key2binary as key2binary
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import DataWarning as DataWarning
from .errors import ModelError as ModelError
from .errors import PyirtError as PyirtError
from .mml.fit import fixed_calib as fixed_calib
from .mml.fit import mirt as mirt
from .mml.fit import multiple_group as multiple_group
from .mml.from_coef import from_coef as from_coef
from .mml.from_coef import simdata as simdata
from .mml.model import ItemModel as ItemModel
from .mml.model_comparison import anova as anova
from .mml.result import MirtFit as MirtFit
from .norming.fit import cnorm as cnorm
from .norming.result import Norms as Norms

__version__: str
BACKEND: str
