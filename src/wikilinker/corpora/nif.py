"""NIF 2.0, as corpora publish it and as GERBIL sends it."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from rdflib import OWL, RDF, XSD, Graph, Literal, Namespace, URIRef
from rdflib.term import Node

from wikilinker.corpora.labels import GoldMention, LabelledDocument, parse_label
from wikilinker.errors import DocumentError
from wikilinker.linking.schema import Link

NIF = Namespace("http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#")
ITS = Namespace("http://www.w3.org/2005/11/its/rdf#")

_NON_MENTION_CLASSES = {NIF.Sentence, NIF.Paragraph, NIF.Context}
_MENTION_CLASSES = (NIF.RFC5147String, NIF.String, NIF.Phrase)
_ENGLISH_WIKIPEDIA_PREFIXES = ("https://en.wikipedia.org/wiki/", "http://en.wikipedia.org/wiki/")
_DBPEDIA_PREFIX = "http://dbpedia.org/resource/"
_DBPEDIA_ESCAPES = str.maketrans({" ": "_", "%": "%25", "?": "%3F"})
_NIL_PREFIX = "http://aksw.org/notInWiki/"
_ILLEGAL_URI_CHARACTER = re.compile(r'[\x00-\x20<>"{}|\\^`]')
_CONTEXT_FRAGMENT = re.compile(r"#char=0,\d*$")
_MAX_ERROR_CHARACTERS = 200


@dataclass
class Phrase:
    node: Node
    start: int
    end: int
    entity_uris: list[str]


@dataclass
class Context:
    node: Node
    text: str
    phrases: list[Phrase] = field(default_factory=list)


def _list_entity_uris(graph: Graph, phrase_node: Node) -> list[str]:
    """Return the sorted URIs of the entities that `phrase_node` refers to, including their `owl:sameAs` aliases."""
    entities = list(graph.objects(phrase_node, ITS.taIdentRef))
    aliases = [alias for entity in entities for alias in graph.objects(entity, OWL.sameAs)]
    return sorted(map(str, entities + aliases))


def _parse_phrase(graph: Graph, node: Node) -> Phrase:
    try:
        start = int(str(graph.value(node, NIF.beginIndex)))
        end = int(str(graph.value(node, NIF.endIndex)))
    except ValueError:
        raise DocumentError(f"The mention {node} needs an integer nif:beginIndex and nif:endIndex.") from None
    return Phrase(node, start, end, _list_entity_uris(graph, node))


def parse_nif(turtle: str) -> tuple[Graph, list[Context]]:
    """Return the graph of `turtle` and its contexts, each with its phrases sorted by offset."""
    logging.getLogger("rdflib").setLevel(logging.CRITICAL)
    try:
        graph = Graph().parse(data=turtle, format="turtle", publicID="http://localhost/")
    except Exception as error:  # rdflib's parser has no common exception type.
        cause = " ".join(ascii(str(error)).split())[:_MAX_ERROR_CHARACTERS]
        raise DocumentError(f"This is not valid Turtle: {cause}") from None
    contexts = {node: Context(node, str(text)) for node, text in sorted(graph.subject_objects(NIF.isString))}
    if not contexts:
        raise DocumentError("The NIF has no context with a nif:isString.")
    for node, context_node in graph.subject_objects(NIF.referenceContext):
        is_mention = node not in contexts and _NON_MENTION_CLASSES.isdisjoint(graph.objects(node, RDF.type))
        if is_mention and context_node in contexts:
            contexts[context_node].phrases.append(_parse_phrase(graph, node))
    for context in contexts.values():
        context.phrases.sort(key=lambda phrase: (phrase.start, phrase.end, str(phrase.node)))
    return graph, list(contexts.values())


def _find_knowledge_base_host(contexts: list[Context]) -> str:
    """Return the most frequent host of the article URIs in `contexts`, or "" if there are no URIs."""
    uris = [uri for context in contexts for phrase in context.phrases for uri in phrase.entity_uris]
    host_counts = Counter(uri.split("/")[2] for uri in uris if "//" in uri and parse_label(uri))
    if uris and not host_counts:
        raise DocumentError("none of its labels is a DBpedia or Wikipedia URI")
    return max(host_counts, key=host_counts.__getitem__, default="")


def parse_nif_corpus(turtle: str) -> Iterator[LabelledDocument]:
    """Yield one document per context. A phrase that refers only to another language's knowledge base is NIL."""
    _, contexts = parse_nif(turtle)
    host = _find_knowledge_base_host(contexts)
    for context in contexts:
        mentions = []
        for phrase in context.phrases:
            label = next((uri for uri in phrase.entity_uris if f"//{host}/" in uri), None)
            mentions.append(GoldMention(phrase.start, phrase.end, parse_label(label)))
        yield LabelledDocument(str(context.node), context.text, mentions)


def _build_entity_uri(link: Link) -> str:
    """Return the URI of `link`'s concept. GERBIL identifies English Wikipedia's articles by their DBpedia URIs."""
    if not link.url:
        uri = _NIL_PREFIX + (link.nil_cluster or quote(link.id or link.title or ""))
    elif link.url.startswith(_ENGLISH_WIKIPEDIA_PREFIXES):
        uri = _DBPEDIA_PREFIX + (link.title or "").translate(_DBPEDIA_ESCAPES)
    else:
        uri = link.url
    return _ILLEGAL_URI_CHARACTER.sub(lambda match: quote(match[0]), uri)


def add_links(graph: Graph, context: Context, links: list[Link]) -> None:
    """Add `links` to `graph`. If `context` has phrases, `links` is parallel to them and annotates their nodes."""
    graph.bind("nif", NIF)
    graph.bind("itsrdf", ITS)
    # Any other fragment becomes a path segment, since contexts may differ only in their fragments.
    base_uri = _CONTEXT_FRAGMENT.sub("", str(context.node)).replace("#", "/")
    for index, link in enumerate(links):
        node = context.phrases[index].node if context.phrases else URIRef(f"{base_uri}#char={link.start},{link.end}")
        for mention_class in _MENTION_CLASSES:
            graph.add((node, RDF.type, mention_class))
        graph.set((node, NIF.referenceContext, context.node))
        graph.set((node, NIF.anchorOf, Literal(link.text)))
        graph.set((node, NIF.beginIndex, Literal(link.start, datatype=XSD.nonNegativeInteger)))
        graph.set((node, NIF.endIndex, Literal(link.end, datatype=XSD.nonNegativeInteger)))
        graph.set((node, ITS.taIdentRef, URIRef(_build_entity_uri(link))))
        graph.set((node, ITS.taConfidence, Literal(link.confidence, datatype=XSD.double)))


def serialize_nif(graph: Graph) -> bytes:
    try:
        return graph.serialize(format="turtle", encoding="utf-8")
    except Exception as error:  # rdflib parses some URIs that it can't serialise.
        cause = ascii(str(error))[:_MAX_ERROR_CHARACTERS]
        raise DocumentError(f"This NIF can't be serialised as Turtle: {cause}") from None
