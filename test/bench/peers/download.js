// A bare download to a file.
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'

const [url, path] = process.argv.slice(2)
await pipeline((await fetch(url)).body, createWriteStream(path))
