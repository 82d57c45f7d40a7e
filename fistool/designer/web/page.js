// What holds on every tab.

// A text field keeps Ctrl-Z for its own undo.
addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key)) return;
  if (event.target.closest("input:not([readonly]), .cm-editor")) return;
  document.querySelector(`[aria-label=${event.shiftKey || key == "y" ? "Redo" : "Undo"}]`).click();
});

// The second click of a double-click would repeat the action, or land on whatever has taken the button's place.
addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && event.target.closest(".q-btn:not(.repeats), .q-item")) event.stopPropagation();
  },
  true,
);

// A tab that is built anew keeps its focus and its scrolling. A part is known by its look and its rank among its like.
{
  const look = (part) => `${part.tagName} ${part.getAttribute("aria-label") ?? part.classList[0]}`;
  const alike = (kind) => [...document.querySelectorAll(`.main ${kind.split(" ")[0]}`)].filter((e) => look(e) == kind);
  const tab = () => document.querySelector(".main")?.getAttribute("aria-label");
  const place = (part) => ({ part, tab: tab(), kind: look(part), rank: alike(look(part)).indexOf(part) });
  const heir = (old) => (old.tab == tab() ? alike(old.kind)[old.rank] : undefined);
  const scrolled = new Map();
  let focused = null;

  addEventListener("focusin", ({ target }) => target.closest(".main") && (focused = place(target)));
  addEventListener("pointerdown", ({ target }) => target.closest(".q-menu") || (focused = null), true);
  addEventListener(
    "scroll",
    ({ target }) => {
      if (!target.closest?.(".main")) return;
      scrolled.set(target, { ...(scrolled.get(target) ?? place(target)), top: target.scrollTop, left: target.scrollLeft });
    },
    true,
  );
  new MutationObserver(() => {
    for (const [part, old] of scrolled) {
      if (part.isConnected) continue;
      scrolled.delete(part);
      heir(old)?.scrollTo({ top: old.top, left: old.left });
    }
    if (focused && !focused.part.isConnected) {
      const [next, now] = [heir(focused), document.activeElement];
      focused = null;
      if (now == document.body || now.closest(".q-menu")) next?.focus({ preventScroll: true });
    }
    document.querySelector(".main .is-new")?.scrollIntoView({ block: "nearest" });
    document.querySelector(".main .is-new")?.classList.remove("is-new");
  }).observe(document.body, { childList: true, subtree: true });
}
