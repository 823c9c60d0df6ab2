/** Call it straight from a click, as browsers allow a copy only then. */
export async function copyText(text: string) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Over plain HTTP from another machine there is only the older command. Its event needs no hidden field to
  // select, which an open dialog would keep the focus from.
  let isCopied = false;
  function fill(event: ClipboardEvent) {
    event.preventDefault();
    event.stopPropagation();
    event.clipboardData?.setData("text/plain", text);
    isCopied = Boolean(event.clipboardData);
  }
  document.addEventListener("copy", fill, true);
  document.execCommand("copy");
  document.removeEventListener("copy", fill, true);
  if (!isCopied) throw new Error("this browser does not let the page copy; select the text and copy it");
}
