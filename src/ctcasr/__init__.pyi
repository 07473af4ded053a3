from .api.align import align as align
from .api.decoder import Decoder as Decoder
from .api.download import download as download
from .api.evaluate import evaluate as evaluate
from .api.lm import build_lm as build_lm, train_lm as train_lm, build_lexicon as build_lexicon, evaluate_lm as evaluate_lm
from .api.plot import plot_labels as plot_labels
from .api.recognizer import Recognizer as Recognizer
from .api.rescore import rescore as rescore
from .api.score import score as score
from .api.serve import serve as serve
from .api.train import train as train
from .api.transcribe import transcribe as transcribe, transcribe_files as transcribe_files
from .core.errors import CtcasrError as CtcasrError
from .core.types import Transcript as Transcript, Word as Word, Segment as Segment, Utterance as Utterance, Alignment as Alignment, AcousticModel as AcousticModel
from .formats.corpus import read_corpus as read_corpus
from .formats.writers import format_transcript as format_transcript
from .models.load import load_model as load_model
from .scoring.comparison import compare as compare
from .scoring.counts import ErrorCounts as ErrorCounts
