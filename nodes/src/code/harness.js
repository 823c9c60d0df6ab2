// Runs before the code. It gives a function that calls `main` and turns its result into JSON.
(() => {
  const { parse, stringify, rawJSON } = JSON;
  const quiet = () => {};
  globalThis.console = new Proxy({}, { get: () => quiet });
  BigInt.prototype.toJSON = function () {
    return rawJSON(String(this));
  };
  const exact = (_, value, { source }) =>
    typeof value == "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  const plain = (_, value) => {
    if (typeof value == "string") return value.toWellFormed();
    if (value instanceof Set) return [...value];
    return value instanceof Map ? Object.fromEntries(value) : value;
  };
  return async (main, json, hasLongNumbers) =>
    stringify(await main({ params: hasLongNumbers ? parse(json, exact) : parse(json) }), plain) ?? "null";
})();
