// Replaces the still picture of controls.py by its drawing of every state, and adds the sliders.
function addControls({ name, drawing, sliders, start, layers, readouts }) {
  const box = document.getElementById(name);
  const picture = box.querySelector("img");
  const svg = document.createRange().createContextualFragment(drawing).firstElementChild;
  svg.querySelectorAll("style").forEach((sheet) => sheet.remove()); // its rules would reach the whole page
  svg.style.cssText = "width: 100%; height: auto; stroke-linejoin: round";
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", picture.alt);
  picture.replaceWith(svg);

  const state = [...start];
  function redraw() {
    layers.forEach((wanted, number) => {
      const shown = wanted.every((at, slider) => at === null || at === state[slider]);
      svg.getElementById(`${name}-${number}`).style.display = shown ? "" : "none";
    });
    box.querySelector("p").textContent = readouts[state];
  }

  const panel = document.createElement("div");
  panel.style.cssText = "display: grid; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)); gap: 0.3rem 2rem";
  sliders.forEach(([title, values], slider) => {
    const label = panel.appendChild(document.createElement("label"));
    label.innerHTML = '<span></span>: <b></b><input type="range" style="display: block; width: 100%">';
    const [caption, value, input] = label.children;
    caption.textContent = title;
    // After Back a browser would restore the slider without telling us, and the picture would disagree with it.
    Object.assign(input, { min: 0, max: values.length - 1, value: state[slider], autocomplete: "off" });
    input.oninput = () => {
      state[slider] = input.valueAsNumber;
      value.textContent = input.ariaValueText = values[state[slider]];
      redraw();
    };
    input.oninput();
  });
  box.prepend(panel);
}
