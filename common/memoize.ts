/** Derives once for each object, which must not change afterwards. Callers share the result, so neither must that. */
export function memoize<K extends object, V>(derive: (key: K) => V): (key: K) => V {
  const derived = new WeakMap<K, V>();
  return (key) => {
    const known = derived.get(key);
    if (known !== undefined || derived.has(key)) return known as V;
    const value = derive(key);
    derived.set(key, value);
    return value;
  };
}

/** The same, for each pair of objects. The results go with the first, which should be the shorter lived. */
export function memoizePair<A extends object, B extends object, V>(
  derive: (first: A, second: B) => V,
): (first: A, second: B) => V {
  const derivedFrom = memoize((_: A) => new Map<B, V>());
  return (first, second) => {
    const derived = derivedFrom(first);
    if (!derived.has(second)) derived.set(second, derive(first, second));
    return derived.get(second) as V;
  };
}

/** Far more than an operator has names for. Those of deleted resources go when it is reached. */
const MAX_TEXTS = 10_000;

/** Derives once for each text. Not for secrets, which it would keep. */
export function memoizeByText<V>(derive: (text: string) => V): (text: string) => V {
  const derived = new Map<string, V>();
  return (text) => {
    if (!derived.has(text)) {
      if (derived.size >= MAX_TEXTS) derived.clear();
      derived.set(text, derive(text));
    }
    return derived.get(text) as V;
  };
}
