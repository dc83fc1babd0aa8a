// Puts a sign above each equation or table that is too wide for the screen, for as long as it is.
addEventListener("DOMContentLoaded", () => {
  const article = document.querySelector("article");
  const boxes = "div.math, .exhibit-table, .pst-scrollable-table-container, .text_html:has(table.dataframe)";
  const overflows = box => box.scrollWidth > box.clientWidth + 1;

  function mark() {
    for (const box of article.querySelectorAll(boxes)) {
      const sign = box.previousElementSibling?.matches(".scroll-sign") ? box.previousElementSibling : null;
      if (![box, ...box.querySelectorAll("mjx-container[display]")].some(overflows)) sign?.remove();
      else if (!sign) box.insertAdjacentHTML("beforebegin", '<p class="scroll-sign">Scroll sideways for the rest →</p>');
    }
  }

  // Typesetting, unfolding a cell and turning the phone all resize the article. So does a sign, hence the next frame.
  if (article) new ResizeObserver(() => requestAnimationFrame(mark)).observe(article);
});
