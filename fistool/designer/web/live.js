// Markup from the server that changes often. An element's own update would make Vue go over the whole page.

const holdsElements = (element) => element.children.length > 0;
const haveSameTag = (one, other) => one.cloneNode().isEqualNode(other.cloneNode());

// Only the elements that differ are replaced, so that the browser need not lay out the others again.
function patch(shown, wanted) {
  const [old, fresh] = [[...shown.children], [...wanted.children]];
  for (const extra of old.slice(fresh.length)) extra.remove();
  fresh.forEach((element, at) => {
    if (!old[at]) shown.append(element);
    else if (old[at].isEqualNode(element)) return;
    else if (holdsElements(old[at]) && holdsElements(element) && haveSameTag(old[at], element)) patch(old[at], element);
    else old[at].replaceWith(element);
  });
}

export default {
  template: "<div></div>",
  props: { first: Array },
  mounted() {
    this.show(this.first);
  },
  methods: {
    show(parts) {
      const wanted = document.createElement("template");
      wanted.innerHTML = parts.map((part) => `<div>${part}</div>`).join("");
      patch(this.$el, wanted.content);
    },
  },
};
