/** A small seeded generator, so that every run sees the same "random" data. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1
  const next = () => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 0) / 2 ** 32
  }
  const below = (limit) => Math.floor(next() * limit)
  return {
    below,
    chance: (probability) => next() < probability,
    pick: (items) => items[below(items.length)],
    text: (length, alphabet = 'abcdefghijklmnopqrstuvwxyz234567') => {
      const codes = []
      while (codes.length < length) codes.push(alphabet.charCodeAt(below(alphabet.length)))
      return Buffer.from(codes).toString('latin1')
    },
    shuffle(items) {
      for (let at = items.length - 1; at > 0; at--) {
        const other = below(at + 1)
        ;[items[at], items[other]] = [items[other], items[at]]
      }
      return items
    },
  }
}
