// Lists what is wrong with the layout of a status page: whatever leaves its section, and labels that touch.
(() => {
  const faults = [];
  const inkOf = element => {
    const range = document.createRange();
    range.selectNodeContents(element);
    return range.getBoundingClientRect();
  };
  if (document.documentElement.scrollWidth > document.documentElement.clientWidth) faults.push("the page scrolls sideways");
  for (const section of document.querySelectorAll("section")) {
    const room = section.getBoundingClientRect();
    for (const element of section.querySelectorAll("td, th, p, dd, .ticks span")) {
      const ink = inkOf(element);
      if (ink.width > 0 && (ink.left < room.left || ink.right > room.right)) faults.push(`${element.textContent} leaves its section`);
    }
    const labels = [...section.querySelectorAll(".ticks span, .name")];
    labels.forEach((label, i) => labels.slice(0, i).forEach(other => {
      const a = inkOf(label), b = inkOf(other);
      if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) faults.push(`${label.textContent} touches ${other.textContent}`);
    }));
  }
  return faults.join("; ");
})()
