"use strict";
const REASONS = ["prior", "coherence", "context", "type"];
const CANDIDATE_COLUMNS = ["Candidate", "Score", "Prior", "Coherence", "Context", "Type"];
const NIL_LEGEND_LABEL = "no article";
const LEGEND_LABELS = ["person", "location", "organization", "event", "work", "product", "other", NIL_LEGEND_LABEL];
const REASONS_NOTE =
  "Prior: how often this name links there. Coherence: inlinks shared with the text's other concepts. " +
  "Context: similarity of the surrounding words. Type: agreement with the mention's type, 50% if unknown.";

const getElement = (id) => document.getElementById(id);
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

// Strings in `children` become text nodes, so a document's text is never parsed as HTML.
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createTitleLink({ title, url }) {
  const isHttpUrl = /^https?:\/\//.test(url || "");
  return isHttpUrl ? createElement("a", { href: url, rel: "noreferrer", target: "_blank" }, title) : title;
}

function createReasonCell(candidate, reason, candidates) {
  const value = candidate.reasons?.[reason];
  const otherCandidates = candidates.filter((other) => other !== candidate);
  const isBest = otherCandidates.length > 0 && otherCandidates.every((other) => (other.reasons?.[reason] ?? 0) < value);
  return createElement("td", { className: isBest ? "best" : "" }, value === undefined ? "–" : formatPercent(value));
}

function createCandidateTable(candidates) {
  const headerCells = CANDIDATE_COLUMNS.map((name) => createElement("th", { scope: "col" }, name));
  const rows = candidates.map((candidate) => {
    const titleCell = createElement("td", {}, createTitleLink(candidate));
    const scoreCell = createElement("td", {}, formatPercent(candidate.score));
    const reasonCells = REASONS.map((reason) => createReasonCell(candidate, reason, candidates));
    return createElement("tr", {}, titleCell, scoreCell, ...reasonCells);
  });
  return createElement("table", {}, createElement("tr", {}, ...headerCells), ...rows);
}

// Returns the element of the mention that was selected, or null.
function closeDetails() {
  const selectedElement = document.querySelector("[aria-pressed=true]");
  selectedElement?.setAttribute("aria-pressed", "false");
  getElement("details").replaceChildren();
  return selectedElement;
}

function showDetails(mention, element) {
  closeDetails();
  element.setAttribute("aria-pressed", "true");
  element.scrollIntoView({ block: "nearest" });
  const linkedCandidate = mention.candidates.find((candidate) => candidate.title === mention.title);
  const attributes = [
    `“${mention.text}”`,
    mention.type,
    `${formatPercent(mention.confidence)} confidence`,
    mention.wikidata,
    mention.id,
    mention.overridden && "overridden",
  ];
  getElement("details").append(
    createElement("button", { type: "button", onclick: () => closeDetails().focus() }, "Close"),
    createElement("h2", {}, mention.title ? createTitleLink(mention) : "No article"),
    createElement("p", { className: "note" }, attributes.filter(Boolean).join(" · ")),
    createElement("p", {}, linkedCandidate?.summary || ""),
  );
  if (mention.candidates.length) {
    getElement("details").append(
      createElement("h3", {}, mention.title ? "Why it ranks first" : "Candidates, all less probable than NIL"),
      createCandidateTable(mention.candidates),
      createElement("p", { className: "note" }, REASONS_NOTE),
    );
  }
}

function createMentionElement(mention) {
  const className = mention.title ? "mention" : "mention nil";
  const element = createElement("span", { className, title: mention.title || "No article" }, mention.text);
  Object.assign(element.dataset, { type: mention.type || "", confidence: mention.confidence });
  element.setAttribute("role", "button");
  element.setAttribute("aria-pressed", "false");
  element.onclick = () => showDetails(mention, element);
  element.onkeydown = (event) => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      element.click();
    }
  };
  return element;
}

function renderDocument(text, result) {
  const heading = result.id === null ? "" : createElement("h2", {}, String(result.id));
  const className = result.error ? "text error" : "text";
  const paragraph = createElement("p", { className, dir: "auto" }, result.error || "");
  const codePoints = Array.from(text); // Offsets count code points, not UTF-16 code units.
  const mentions = [...(result.mentions || [])];
  mentions.sort((first, second) => first.start - second.start || second.end - first.end);
  let offset = 0;
  for (const mention of mentions) {
    const overlapsPreviousMention = mention.start < offset;
    if (overlapsPreviousMention) {
      paragraph.append(" [", createMentionElement(mention), "]");
    } else {
      paragraph.append(codePoints.slice(offset, mention.start).join(""), createMentionElement(mention));
      offset = mention.end;
    }
  }
  paragraph.append(codePoints.slice(offset).join(""));
  getElement("documents").append(createElement("section", {}, heading, paragraph));
}

function applyThreshold() {
  const minConfidence = Number(getElement("threshold").value);
  getElement("threshold-value").value = formatPercent(minConfidence);
  for (const element of document.querySelectorAll(".text .mention")) {
    const isBelowThreshold = Number(element.dataset.confidence) < minConfidence;
    element.classList.toggle("below-threshold", isBelowThreshold);
    element.tabIndex = isBelowThreshold ? -1 : 0;
  }
}

function setStatus(message, className = "") {
  Object.assign(getElement("status"), { textContent: message, className });
}

async function fetchResult(text) {
  const mentionsOption = getElement("concepts").checked ? "concepts" : "names";
  const response = await fetch(`link?explain=true&mentions=${mentionsOption}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ text }),
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

getElement("form").onsubmit = async (event) => {
  event.preventDefault();
  const text = getElement("text").value;
  setStatus("Linking…");
  try {
    const result = await fetchResult(text);
    closeDetails();
    getElement("documents").replaceChildren();
    renderDocument(text, result);
    applyThreshold();
    setStatus(`${result.mentions.length} mentions, by snapshot ${result.snapshot}. Select one to see its candidates.`);
  } catch (error) {
    setStatus(error.message, "error");
  }
};
getElement("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) getElement("form").requestSubmit();
};
document.onkeydown = (event) => {
  if (event.key === "Escape") closeDetails()?.focus();
};
getElement("threshold").oninput = applyThreshold;

for (const label of LEGEND_LABELS) {
  const item = createElement("li", { className: label === NIL_LEGEND_LABEL ? "mention nil" : "mention" }, label);
  item.dataset.type = label;
  getElement("legend").append(item);
}
for (const element of document.querySelectorAll("script.linked")) {
  const { text, answer: result } = JSON.parse(element.textContent);
  renderDocument(text, result);
}
applyThreshold();
