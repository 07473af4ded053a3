from .api.align import align as align, align_file as align_file, write_clips as write_clips
from .api.decoder import Decoder as Decoder
from .api.download import download as download
from .api.evaluate import Evaluation as Evaluation, evaluate as evaluate, plot_labels as plot_labels
from .api.lm import (
    build_lexicon as build_lexicon,
    build_lm as build_lm,
    evaluate_lm as evaluate_lm,
    train_lm as train_lm,
)
from .api.recognizer import Recognizer as Recognizer
from .api.rescore import rescore as rescore
from .api.score import score as score, score_report as score_report
from .api.train import Trained as Trained, train as train
from .api.transcribe import transcribe as transcribe, transcribe_files as transcribe_files
from .core.errors import CtcasrError as CtcasrError
from .core.types import (
    AcousticModel as AcousticModel,
    Alignment as Alignment,
    Segment as Segment,
    Transcript as Transcript,
    Utterance as Utterance,
    Word as Word,
)
from .formats.corpus import read_corpus as read_corpus
from .formats.word_lists import read_hotwords as read_hotwords
from .formats.writers import format_transcript as format_transcript
from .lm.build import BuildReport as BuildReport
from .lm.perplexity import Perplexity as Perplexity
from .models.load import load_model as load_model
from .rescoring.result import Rescored as Rescored
from .scoring.comparison import Comparison as Comparison, compare as compare
from .scoring.counts import ErrorCounts as ErrorCounts
from .scoring.result import Score as Score
from .server.serve import serve as serve
from .training.settings import TrainOptions as TrainOptions
