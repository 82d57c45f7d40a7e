// Markup from the server that changes often. An element's own update would make Vue go over the whole page.
export default {
  template: "<div></div>",
  props: { first: Array },
  mounted() {
    this.shown = [];
    this.show(this.first);
  },
  methods: {
    show(parts) {
      while (this.$el.children.length > parts.length) this.$el.lastChild.remove();
      parts.forEach((part, at) => {
        const holder = this.$el.children[at] ?? this.$el.appendChild(document.createElement("div"));
        if (part !== this.shown[at]) holder.innerHTML = part;
      });
      this.shown = parts;
    },
  },
};
