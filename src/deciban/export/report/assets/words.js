// The cards of telling words. A few classes' are in view: the class in focus, the likeliest, and then the largest.

const { bringWordsForward, tellingWords } = (() => {
  const IN_VIEW = 6;
  const bags = Array.from(document.querySelectorAll(".bag"), node => {
    const open = node.querySelector(".tiles"), cards = [...open.children], folded = element("div", { className: "tiles" });
    if (cards.length > IN_VIEW) node.append(element("details", {}, element("summary", {}, `${cards.length - IN_VIEW} more classes`), folded));
    return { column: node.dataset.column, cards, open, folded };
  });
  let arranged = "", likeliest;

  function bringWordsForward(label = likeliest) {
    const first = [inFocus.value, String(label)];
    likeliest = label;
    if (arranged === (arranged = first.join())) return;
    for (const { cards, open, folded } of bags.filter(bag => bag.cards.length > IN_VIEW)) {
      const ordered = [...new Set([...first.flatMap(place => cards.filter(card => card.dataset.class === place)), ...cards])];
      open.replaceChildren(...ordered.slice(0, IN_VIEW));
      folded.replaceChildren(...ordered.slice(IN_VIEW));
    }
  }

  function tellingWords(column, label) {
    const card = bags.find(bag => bag.column === column)?.cards.find(each => Number(each.dataset.class) === label);
    return Array.from(card?.querySelectorAll(".db-bar > :first-child") ?? [], word => word.textContent);
  }

  withFocus(() => bringWordsForward());
  return { bringWordsForward, tellingWords };
})();
