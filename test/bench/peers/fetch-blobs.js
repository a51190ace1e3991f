// Fetches the URLs in a file one at a time into a folder, and checks nothing.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const [list, folder] = process.argv.slice(2)
mkdirSync(folder, { recursive: true })
for (const [number, url] of readFileSync(list, 'utf8').split('\n').entries()) {
  const response = await fetch(url)
  writeFileSync(join(folder, String(number)), Buffer.from(await response.arrayBuffer()))
}
