"""One published method in each file, and what you need to write your own."""

from nexting.compiler.arithmetic import (
    exp,
    largest,
    log,
    maximum,
    minimum,
    normal,
    sqrt,
    total,
    where,
)
from nexting.rules.adam import Adam
from nexting.rules.adamax import AdaMax
from nexting.rules.autok1 import AutoK1
from nexting.rules.autostep import Autostep
from nexting.rules.autotidbd import AutoTIDBD
from nexting.rules.contract import Rule, skips_inactive
from nexting.rules.diagonal_kalman import DiagonalKalman
from nexting.rules.differential_td import DifferentialTD
from nexting.rules.emphatic_td import EmphaticTD
from nexting.rules.gtd2 import GTD2
from nexting.rules.idbd import IDBD
from nexting.rules.k1 import K1
from nexting.rules.kalman import Kalman
from nexting.rules.lms import LMS
from nexting.rules.lstd import LSTD
from nexting.rules.names import built_in, named, rule_class
from nexting.rules.nlms import NLMS
from nexting.rules.obgd import ObGD
from nexting.rules.returns import MonteCarlo, NStepTD
from nexting.rules.rls import RLS
from nexting.rules.swifttd import SwiftTD
from nexting.rules.td import TD
from nexting.rules.tdc import TDC
from nexting.rules.tdrc import TDRC
from nexting.rules.tidbd import TIDBD
from nexting.rules.true_online_td import TrueOnlineTD
from nexting.rules.upgd import UPGD

__all__ = [
    "GTD2", "IDBD", "K1", "LMS", "LSTD", "NLMS", "RLS", "TD", "TDC", "TDRC", "TIDBD", "UPGD",
    "AdaMax", "Adam", "AutoK1", "AutoTIDBD", "Autostep", "DiagonalKalman", "DifferentialTD",
    "EmphaticTD", "Kalman", "MonteCarlo", "NStepTD", "ObGD", "Rule", "SwiftTD", "TrueOnlineTD",
    "built_in", "exp", "largest", "log", "maximum", "minimum", "named", "normal", "rule_class",
    "skips_inactive", "sqrt", "total", "where",
]  # fmt: skip
