/**
 * Caches a function's result for each object that it is given. Neither the object nor the shared result may be changed
 * afterwards.
 */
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

/** Like `memoize`, for two objects. A result is freed with either, so neither object keeps the other alive. */
export function memoizePair<A extends object, B extends object, V>(
  derive: (first: A, second: B) => V,
): (first: A, second: B) => V {
  const derivedFrom = memoize((first: A) => memoize((second: B) => derive(first, second)));
  return (first, second) => derivedFrom(first)(second);
}

/**
 * Far more texts than an operator has names. The cache is emptied at this size, which drops those of deleted resources.
 */
const MAX_TEXTS = 10_000;

/** Caches a function's result for each text. Do not use it for secrets, because the cache keeps its keys. */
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
