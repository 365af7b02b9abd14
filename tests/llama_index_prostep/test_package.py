import subprocess
import sys

import llama_index_prostep


def test_the_public_names_are_pinned():
    assert " ".join(llama_index_prostep.__all__) == (
        "DraftEvent ProStepChatEngine ProStepQueryEngine StepEvent StepVerifierEvaluator StepVerifierPostprocessor"
    )


def test_without_the_extra_the_error_gives_the_install_command():
    code = "import sys; sys.modules['llama_index'] = None; import llama_index_prostep"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.stderr.splitlines()[-1].endswith('pip install "prostep[llama-index]"')
