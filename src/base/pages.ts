import { PAGE } from './limits.js'

export function* inPages<Item>(items: Iterable<Item>): Generator<Item[]> {
  let page: Item[] = []
  for (const item of items) {
    if (page.push(item) < PAGE.entries) continue
    yield page
    page = []
  }
  if (page.length > 0) yield page
}

export function byKey<Item extends { key: string }>(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [item.key, item]))
}
