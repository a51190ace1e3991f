// npm run bench [SUITE[:JOB,JOB]...] prints Markdown tables, as `npm run bench peers:verify,import` does for two rows.
// `sizes` and `shapes` are long, and run only when named.
import { availableParallelism, cpus } from 'node:os'
import { blobs } from './blobs.js'
import { library, postgres, service } from './kv.js'
import { many } from './many.js'
import { launcher } from './measure.js'
import { pds } from './pds.js'
import { questions } from './questions.js'
import { memory, peers, quick, untuned } from './records.js'
import { shapes, sizes } from './scaling.js'
import { sync } from './sync.js'

const usual = { peers, untuned, memory, quick, questions, many, library, service, postgres, pds, blobs, sync }
const suites = { ...usual, sizes, shapes }
const wanted = (process.argv.length > 2 ? process.argv.slice(2) : Object.keys(usual)).map((name) =>
  name.split(':'),
)
if (!wanted.every(([name]) => name in suites)) {
  throw new Error(`The suites are ${Object.keys(suites).join(', ')}.`)
}

console.log(
  `Node ${process.version}, ${process.platform}, ${availableParallelism()} cores of ${cpus()[0].model.trim()}`,
)
for (const [name, jobs] of wanted) await suites[name](jobs?.split(','))
launcher.disconnect()
