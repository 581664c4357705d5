// The word, id and language filter. `search.py` matches words in the same way for the live page.

const INFLECTION = /^(.)?(s|es|ed|ing|ings|er|ers)$/;
const MIN_STEM_LENGTH = 3;

const foldText = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{M}+/gu, "")
    .toLowerCase()
    .replaceAll("ı", "i");
const splitWords = (text) => text.match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];

// "#4" is a cluster id and "#quake" is a word. A bare number matches as both.
function parseQuery(text, language) {
  const idMatch = /^\s*(#?)(\d{1,15})\s*$/.exec(text);
  const allWords = idMatch?.[1] ? [] : splitWords(text);
  const contentWords = allWords.filter((word) => !functionWords.has(word.toLowerCase()));
  const words = contentWords.length ? contentWords : allWords;
  const hasText = Boolean(idMatch) || words.length > 0;
  return { id: idMatch && Number(idMatch[2]), words, language, hasText, isEmpty: !hasText && !language };
}

// Returns whether the folded `queryWord` has the term `stem`. A report has no stemmer, only its own words' terms.
function hasStem(queryWord, stem) {
  if ((reportStems.get(queryWord) ?? queryWord) === stem || queryWord.replace(/y$/, "i") === stem)
    return true;
  const root = [stem, stem.replace(/e$/, "")].find((prefix) => queryWord.startsWith(prefix)) ?? "";
  const suffix = root.length >= MIN_STEM_LENGTH && INFLECTION.exec(queryWord.slice(root.length));
  return Boolean(suffix) && [undefined, root.at(-1), "e", "i"].includes(suffix[1]);
}

function containsAllWords(queryWords, ...texts) {
  const text = foldText(texts.join(" "));
  const containsWord = (queryWord) =>
    text.includes(queryWord) ||
    splitWords(text).some((word) => hasStem(queryWord, reportStems.get(word) ?? word));
  return queryWords.length > 0 && queryWords.map(foldText).every(containsWord);
}

const matchesText = (story, query) =>
  story.id === query.id || containsAllWords(query.words, story.name, story.title, ...(story.terms ?? []));

// Returns the `stories` that match `query`, then the other `searchResults`, which come from the archive.
// A word that matches a part selects its root, and only an id selects the part itself.
function filterStories(stories, query, searchResults) {
  const results = new Map(searchResults.map((entry) => [entry.id, entry]));
  const annotateMatch = (story) => {
    if (story.isPart) return story.id === query.id && story;
    if (!query.hasText || matchesText(story, query)) return story;
    const matchedName = results.get(story.id)?.matched;
    if (results.has(story.id))
      return { ...story, note: matchedName !== story.name && matchedName && `also known as ${matchedName}` };
    const part = story.parts?.find(
      (candidate) =>
        candidate.id !== query.id && (results.has(candidate.id) || matchesText(candidate, query)),
    );
    return part && { ...story, note: `includes ${getTitle(part)}` };
  };
  const listedIds = new Set(stories.map((story) => story.id));
  const matches = [
    ...stories.map(annotateMatch).filter(Boolean),
    ...[...results.values()].filter((entry) => !listedIds.has(entry.id)).map(annotateMatch),
  ];
  return query.language ? matches.filter((story) => story.languages?.includes(query.language)) : matches;
}
