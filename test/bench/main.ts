// npm run bench [SUITE...] prints Markdown tables. `sizes` and `shapes` are long, and run only when named.
import { availableParallelism, cpus } from 'node:os'
import { library, postgres, service } from './kv.js'
import { launcher } from './measure.js'
import { pds } from './pds.js'
import { million, peers } from './records.js'
import { shapes, sizes } from './scaling.js'

const usual = { peers, million, library, service, postgres, pds }
const suites = { ...usual, sizes, shapes }
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(usual)
if (!names.every((name) => name in suites)) {
  throw new Error(`The suites are ${Object.keys(suites).join(', ')}.`)
}

console.log(
  `Node ${process.version}, ${process.platform}, ${availableParallelism()} cores of ${cpus()[0].model.trim()}`,
)
for (const name of names) await suites[name]()
launcher.disconnect()
