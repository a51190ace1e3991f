// The second thread's program. The build bundles it as dist/worker.cjs.
import { type MessagePort, workerData } from 'node:worker_threads'
import { serveJobs } from '../../base/in-parallel.js'
import { ASSEMBLE } from '../car/assembler.js'
import { RUN_LINES } from '../car/lines.js'
import { SURVEY } from '../car/survey.js'
import { PLAIN_LINES } from '../json/plain-lines.js'

serveJobs(workerData as MessagePort, [SURVEY, PLAIN_LINES, RUN_LINES, ASSEMBLE])
