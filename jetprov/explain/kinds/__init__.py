"""One kind of text a file."""

from jetprov.explain.kinds.apt_history import AptHistory
from jetprov.explain.kinds.apt_holds import AptHolds
from jetprov.explain.kinds.apt_transcript import AptTranscript
from jetprov.explain.kinds.clocks import JetsonClocks
from jetprov.explain.kinds.clocks_store import ClocksStore
from jetprov.explain.kinds.cuda_error import CudaErrors
from jetprov.explain.kinds.dpkg import DpkgListing
from jetprov.explain.kinds.nsys import Nsys
from jetprov.explain.kinds.nvpmodel import Nvpmodel
from jetprov.explain.kinds.nvpmodel_conf import NvpmodelConf
from jetprov.explain.kinds.program_error import ProgramErrors
from jetprov.explain.kinds.release_file import ReleaseFile
from jetprov.explain.kinds.tegrastats import Tegrastats
from jetprov.explain.kinds.trtexec import Trtexec
from jetprov.explain.kinds.trtexec_times import TrtexecTimes

# Where two know a line, the earlier has it.
KINDS = (
    Trtexec(),
    TrtexecTimes(),
    Nsys(),
    CudaErrors(),
    ProgramErrors(),
    Tegrastats(),
    JetsonClocks(),
    ClocksStore(),
    Nvpmodel(),
    NvpmodelConf(),
    ReleaseFile(),
    AptHistory(),
    AptTranscript(),
    DpkgListing(),
    AptHolds(),
)
