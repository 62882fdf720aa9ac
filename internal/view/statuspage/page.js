// Keeps the page current without a reload, which would lose the reader's place, and would end for good at the first failure.
const interval = 5000, patience = 10000;
let timer, latest = 0;

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const fresh = await load().catch(() => null);
  if (turn !== latest) return;
  timer = setTimeout(refresh, interval);
  document.getElementById("silence").hidden = fresh !== null;
  if (fresh === null) {
    document.title = "No answer · qbeast-ingest";
    return;
  }
  const focused = document.activeElement.id;
  document.title = fresh.title;
  patch(document.querySelector("main"), fresh.querySelector("main"));
  document.getElementById(focused)?.focus({preventScroll: true});
}

// load gives null if something else answers, such as a proxy's error page.
async function load() {
  const response = await fetch(location.origin + location.pathname + location.search, {signal: AbortSignal.timeout(patience)});
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return page.getElementById("silence") ? page : null;
}

// patch changes only what differs, so that selected text and tooltips stay.
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!shown.cloneNode().isEqualNode(fresh.cloneNode())) return shown.replaceWith(fresh);
  const had = [...shown.childNodes], has = [...fresh.childNodes];
  had.slice(has.length).forEach(child => child.remove());
  has.forEach((child, i) => i < had.length ? patch(had[i], child) : shown.append(child));
}

document.addEventListener("click", event => {
  const link = event.target.closest(".axes a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.search);
  refresh();
});
// Timers are slow in a tab that is out of sight.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
timer = setTimeout(refresh, interval);
