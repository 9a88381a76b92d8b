"""The protocol: requests in an editor's positions, answered from an `Analysis`."""

from __future__ import annotations

import os
import re
from importlib.metadata import version

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from ccm.errors import CCMError
from ccm.language.check.statements import read_source
from ccm.language.source import Source, Span
from ccm.language.syntax.formatter import format_source
from ccm.lsp.analysis import Analysis, Problem
from ccm.lsp.completion import complete
from ccm.lsp.hover import describe_entry, describe_symbol
from ccm.lsp.names import Reference, reference_at

_ITEM_KINDS = {
    "set": lsp.CompletionItemKind.Enum,
    "label": lsp.CompletionItemKind.EnumMember,
    "input": lsp.CompletionItemKind.Constant,
    "type": lsp.CompletionItemKind.Class,
    "option": lsp.CompletionItemKind.Property,
    "keyword": lsp.CompletionItemKind.Keyword,
    **dict.fromkeys(("def", "extern", "function"), lsp.CompletionItemKind.Function),
}


class ModelServer(LanguageServer):
    """Holds an analysis of each open model, by its URI."""

    def __init__(self) -> None:
        # pygls applies partial changes by lines that also end at form feeds and U+2028.
        super().__init__("ccm", version("ccm-lang"), lsp.TextDocumentSyncKind.Full)
        self.analyses: dict[str, Analysis] = {}

    def analyse(self, uri: str) -> None:
        """Check an open model, and publish its faults."""
        analysis = self.analyses[uri] = Analysis(self.open_source(uri), self.read)
        doubts = [
            lsp.Diagnostic(self.range(span), message, lsp.DiagnosticSeverity.Warning, source="ccm")
            for span, message in analysis.scope.warnings.items()
            if span.source is analysis.source
        ]
        self.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(
                uri,
                [*(self.diagnostic(problem, uri) for problem in analysis.problems), *doubts],
                self.workspace.get_text_document(uri).version,
            )
        )

    def refresh_importers(self, changed: str | None = None) -> None:
        """Check again the open models that may depend on another file."""
        for uri, analysis in list(self.analyses.items()):
            imports = any(s.node and s.node.kind == "import" for s in analysis.statements)
            if imports and uri != changed:
                self.analyse(uri)

    def open_source(self, uri: str) -> Source:
        """The editor's text, with plain line ends and a byte order mark blanked out."""
        text = re.sub(r"\r\n?", "\n", self.workspace.get_text_document(uri).source)
        return Source(re.sub(r"\A\ufeff", " ", text), to_fs_path(uri))

    def read(self, path: str) -> Source:
        """An imported file, as the editor has it if it is open."""
        uri = self.open_uri(path)
        return self.open_source(uri) if uri else read_source(path)

    def open_uri(self, path: str) -> str | None:
        """The URI under which the editor has that file open, if it has."""
        for document in self.workspace.text_documents.values():
            opened = to_fs_path(document.uri)
            if opened and "\0" not in path and os.path.realpath(opened) == os.path.realpath(path):
                return document.uri
        return None

    def offset(self, source: Source, position: lsp.Position) -> int:
        """The index into the text of an editor's position."""
        lines = source.text.split("\n")
        offset = sum(len(line) + 1 for line in lines[: position.line])
        units = 0
        for character in "".join(lines[position.line : position.line + 1]):
            units += self.workspace.position_codec.client_num_units(character)
            offset += units <= position.character
        return min(offset, len(source.text))

    def range(self, span: Span) -> lsp.Range:
        """The editor's range for a span."""

        def position(offset: int) -> lsp.Position:
            above, newline, line = span.source.text[:offset].rpartition("\n")
            units = self.workspace.position_codec.client_num_units(line)
            return lsp.Position((above + newline).count("\n"), units)

        return lsp.Range(position(span.start), position(span.end))

    def location(self, span: Span, asking_uri: str) -> lsp.Location:
        """A span without a path lies in the document that asks."""
        path = span.source.path
        uri = path and (self.open_uri(path) or from_fs_path(os.path.abspath(path)))
        return lsp.Location(uri or asking_uri, self.range(span))

    def diagnostic(self, problem: Problem, uri: str) -> lsp.Diagnostic:
        """A problem of the document, linked to the import in which it may lie."""
        error, related = problem.error, None
        message = error.message
        if error.span and error.span != problem.span:
            related = [lsp.DiagnosticRelatedInformation(self.location(error.span, uri), message)]
            message = f"{os.path.basename(error.path or '')}:{error.line}: {message}"
        return lsp.Diagnostic(
            self.range(problem.span),
            message,
            severity=lsp.DiagnosticSeverity.Error,
            source="ccm",
            related_information=related,
        )

    def reference(self, uri: str, position: lsp.Position) -> Reference | None:
        """The name at that position, if there is one."""
        analysis = self.analyses.get(uri)
        if analysis is None:
            return None
        return reference_at(analysis, self.offset(analysis.source, position))


def serve() -> None:
    """Answer one editor on standard input and output, until it says to exit."""
    server = ModelServer()
    server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)(_changed)
    server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_files_changed)
    server.feature(lsp.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(lsp.TEXT_DOCUMENT_DEFINITION)(_definition)
    server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(['"', "'"]))(_completion)
    server.feature(lsp.TEXT_DOCUMENT_FORMATTING)(_formatting)
    server.start_io()


# pygls passes the server to a handler whose first parameter is named `ls`.
def _changed(
    ls: ModelServer, params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams
) -> None:
    ls.analyse(params.text_document.uri)
    ls.refresh_importers(params.text_document.uri)


def _saved(ls: ModelServer, params: lsp.DidSaveTextDocumentParams) -> None:
    ls.refresh_importers()


def _files_changed(ls: ModelServer, params: lsp.DidChangeWatchedFilesParams) -> None:
    ls.refresh_importers()


def _closed(ls: ModelServer, params: lsp.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    ls.analyses.pop(uri, None)
    ls.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
    ls.refresh_importers()


def _hover(ls: ModelServer, params: lsp.HoverParams) -> lsp.Hover | None:
    uri = params.text_document.uri
    reference = ls.reference(uri, params.position)
    if reference and reference.symbol:
        text = describe_symbol(reference.symbol, ls.analyses[uri])
    elif reference and reference.entry:
        text = describe_entry(reference.entry)
    else:
        return None
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text), ls.range(reference.span))


def _definition(ls: ModelServer, params: lsp.DefinitionParams) -> lsp.Location | None:
    uri = params.text_document.uri
    reference = ls.reference(uri, params.position)
    if reference and reference.symbol:
        return ls.location(reference.symbol.span, uri)
    if reference and reference.file:
        folder = os.path.dirname(reference.span.source.path or "")
        path = os.path.normpath(os.path.join(folder, reference.file))
        if os.path.isfile(path) or ls.open_uri(path):
            return ls.location(Span(Source("", path), 0, 0), uri)
    return None


def _completion(ls: ModelServer, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    analysis = ls.analyses.get(params.text_document.uri)
    if analysis is None:
        return []
    word, proposals = complete(analysis, ls.offset(analysis.source, params.position))
    replaced = ls.range(word)
    return [
        lsp.CompletionItem(
            proposal.text,
            kind=_ITEM_KINDS.get(proposal.kind, lsp.CompletionItemKind.Variable),
            detail=proposal.detail or None,
            documentation=proposal.meaning or None,
            sort_text=f"{rank:06}",
            text_edit=lsp.TextEdit(replaced, proposal.text),
        )
        for rank, proposal in enumerate(proposals)
    ]


def _formatting(ls: ModelServer, params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    source = ls.open_source(params.text_document.uri)
    try:
        formatted = format_source(source)
    except CCMError:
        return None  # The diagnostics say why.
    if formatted == source.text:
        return []
    if "\r\n" in ls.workspace.get_text_document(params.text_document.uri).source:
        formatted = formatted.replace("\n", "\r\n")
    return [lsp.TextEdit(ls.range(Span(source, 0, len(source.text))), formatted)]
