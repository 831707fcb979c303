"""The linear heads: a hinge SVM and LIBSVM's ν-SVR, both reduced to weight vectors."""

from .svm import LinearSVM
from .svr import MAX_SVR_SAMPLES, LinearNuSVR

__all__ = ["MAX_SVR_SAMPLES", "LinearNuSVR", "LinearSVM"]
