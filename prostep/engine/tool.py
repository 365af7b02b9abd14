"""The name and description that an agent reads when prostep is one of its tools."""

TOOL_NAME = "ask_documents"
TOOL_DESCRIPTION = (
    "Answers a question from the documents, also one that needs several facts in a chain, and checks each step. "
    "It says so when the documents do not give the answer. If it marks an answer as unverified, say so if you use it."
)
