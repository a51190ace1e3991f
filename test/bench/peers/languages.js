// Posts by language, as a careful user would count them on @atcute/repo.
import { readFileSync } from 'node:fs'
import { fromUint8Array } from '@atcute/repo'

const counts = new Map()
for (const entry of fromUint8Array(readFileSync(process.argv[2]))) {
  if (entry.collection !== 'app.bsky.feed.post') continue
  for (const language of entry.record.langs ?? []) counts.set(language, (counts.get(language) ?? 0) + 1)
}
for (const [language, count] of [...counts].sort((a, b) => b[1] - a[1])) console.log(`${language}\t${count}`)
