// A search result quotes its page. Formulas and code would appear there as their source.
document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  const asText = Search.htmlToText;
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".math").forEach((formula) => formula.replaceWith("…"));
    page.querySelectorAll(".cell, .links").forEach((part) => part.remove());
    // A glossary term's anchor is an empty element, on which Sphinx fails. Quote its section.
    const target = anchor && page.getElementById(anchor.slice(1));
    if (target && !target.textContent) {
      return (target.closest("section") ?? page.body).textContent.replaceAll("¶", "");
    }
    return asText(page.documentElement.outerHTML, anchor);
  };
});
