"""The only classes that a model file can name. A name never changes, even if its class moves."""

from importlib import import_module

from ..methods import METHODS

SCIKIT_LEARN = "sklearn."  # starts the names of its classes, since we too have a Ridge

# What no single method owns. The rest come with their methods' registrations.
_SHARED = {
    "sklearn.pipeline": ["Pipeline"],
    "subtlevision.pipeline": ["ImagePipeline"],
    "subtlevision.linear": ["LinearSVM", "LinearNuSVR"],
    "subtlevision.ridge": ["AttributeRidge"],
    "subtlevision.joining": ["JoinedFeatures"],
    "subtlevision.encodings": ["DenseSIFT"],
    "subtlevision.temperature": ["PerCamera", "RangeScaler"],
    "subtlevision.deepnets": ["ConvDescriptors"],
    "subtlevision.deepnets.backbones": ["Backbone"],
    "subtlevision.datasets": ["Camera"],
    "subtlevision.methods.familiarity": ["Neighbourhood"],
    "subtlevision.methods.trained": ["TrainedModel"],
}
_OF_SCIKIT_LEARN = {
    "sklearn.pipeline": ["FeatureUnion"],
    "sklearn.decomposition": ["PCA"],
    "sklearn.preprocessing": [
        *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer"),
        "LabelBinarizer",
    ],
    "sklearn.svm": ["LinearSVC", "LinearSVR"],
    "sklearn.linear_model": [
        *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
        *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
        *("SGDClassifier", "SGDRegressor"),
    ],
}


def _known() -> dict[str, type | str]:
    """Each name with its class, or with the "module:Class" to import."""
    known: dict[str, type | str] = {}
    for prefix, homes in (("", _SHARED), (SCIKIT_LEARN, _OF_SCIKIT_LEARN)):
        for home, names in homes.items():
            known |= {prefix + name: f"{home}:{name}" for name in names}
    for method in METHODS.values():
        for entry in method.classes:
            name = entry.partition(":")[2] if isinstance(entry, str) else entry.__name__
            known.setdefault(name, entry)
    return known


def class_named(name: str) -> type:
    """The class that a file means."""
    entry = _known().get(name)
    if entry is None:
        raise ValueError(f"the class {name}. If it is your own, register its method first")
    if not isinstance(entry, str):
        return entry
    home, _, attribute = entry.partition(":")
    return getattr(import_module(home), attribute)


def name_of(kind: type) -> str:
    """What a file calls a class."""
    for name in (kind.__name__, SCIKIT_LEARN + kind.__name__):
        if name in _known() and class_named(name) is kind:
            return name
    raise TypeError(
        f"Cannot save a {kind.__name__} (from {kind.__module__}): loading runs no code, so a model "
        "file holds only known classes and named backbones. List your own class in the `classes` "
        "of a subtlevision.methods.Method and register that, or use pickle."
    )
