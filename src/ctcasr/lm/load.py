"""Finding a language model and loading it by the quickest route."""

from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import bundled
from ctcasr.lm.cache import Contents, Source, cached
from ctcasr.lm.kenlm_binary import KenlmModel, is_kenlm_binary
from ctcasr.lm.model import Facts, LanguageModel, NgramModel
from ctcasr.lm.tables import Tables

BUNDLED = "trigram.arpa"


def bundled_lm() -> Path:
    """The trigram that ships with the package."""
    for path in sorted(bundled("lm").glob(f"{BUNDLED}*")):
        return path
    raise CtcasrError(f"This installation has no bundled {BUNDLED}. Reinstall ctcasr, or give --lm FILE.")


def models_lm(name: str) -> str | Path:
    """The LM that a model's settings name. `trigram.arpa` there is never a file of the working directory."""
    return bundled_lm() if name == BUNDLED else name


def find_lm(name: str | Path) -> Path:
    """The file of that name, or else the bundled model if the name is `trigram.arpa`."""
    path = Path(name).expanduser()
    if path.exists():
        return path
    if path == Path(BUNDLED):
        log.info("Using the bundled %s, as there is no file of that name here.", BUNDLED)
        return bundled_lm()
    raise CtcasrError(f"There is no language model {name}. Check the path, or use the bundled {BUNDLED}.")


def load_lm(name: str | Path, encoding: str = "utf-8") -> LanguageModel:
    """Load an ARPA file, compressed or not, or with the `kenlm` extra a KenLM binary."""
    path = find_lm(name)
    if path.is_dir():
        raise CtcasrError(
            f"{name} is a folder, and this needs an ARPA file. "
            "A model from `lm train` works in transcribe, stream, rescore and lm eval."
        )
    return KenlmModel(path) if is_kenlm_binary(path) else load_arpa(path, encoding)


def load_arpa(path: Path, encoding: str = "utf-8") -> NgramModel:
    """Parse an ARPA file, or map its tables from the cache."""

    def parse() -> Contents:
        from ctcasr.lm.arpa_read import read_arpa

        model = read_arpa(path, encoding)
        return {"spellings": model.spellings, **model.tables._asdict()}, model.facts

    source = Source.of(path)
    arrays, facts = cached(source, f"arpa {encoding}", parse)
    if source:
        source = source._replace(stamp=f"{source.stamp} {encoding}")
    spellings = arrays.pop("spellings")
    model = NgramModel(Tables(**arrays), spellings, Facts(*facts), source)
    model.path = path
    for warning in model.facts.warnings:
        log.warning("%s %s.", path, warning)
    return model
