// An expression that lists what is cut off, or too faint to read.
(() => {
  const flaws = new Set();
  const name = (e) => [e.localName, ...e.classList].join('.');

  for (const e of [document.documentElement, ...document.querySelectorAll('.card, .tile')]) {
    if (e.scrollWidth > e.clientWidth + 1) flaws.add(`${name(e)} is ${e.clientWidth}px wide, and its content ${e.scrollWidth}px`);
  }

  // A canvas reads every notation of a colour, and blends layers as the page does.
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
  const luminance = (layers) => {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((c) => c / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : ['white']);

  for (const e of document.body.querySelectorAll('*')) {
    if (!e.checkVisibility() || ![...e.childNodes].some((node) => node.data?.trim())) continue;
    const [back, front] = [luminance(behind(e)), luminance([...behind(e), getComputedStyle(e).color])];
    const contrast = Math.max(back / front, front / back);
    if (contrast < 4.5) flaws.add(`${name(e)} has a contrast of ${contrast.toFixed(1)}`);
  }
  return [...flaws].join('\n');
})()
