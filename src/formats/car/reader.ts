import { looksLikeCar } from '../../atproto/car/reader.js'
import { bytesInMemory } from '../../base/byte-source.js'
import { refuse } from '../../base/errors.js'
import { NO_HEAD } from '../../repo/source.js'
import type { Input } from '../files/input.js'
import { nameMistake } from '../files/mistakes.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import { openCar, openCarFile, openCarStream } from './open.js'
import { DamagedCar } from './source.js'

export function read(input: Input, options: ReadOptions): Promise<Snapshot> {
  return open(input, options).catch((error: unknown) => {
    if (error instanceof DamagedCar && error.missingCommit) return withoutCommit(input.name, error)
    throw error
  })
}

/** What a server sends when nothing is new. It means something only to a repo that holds the commit. */
function withoutCommit(name: string, error: DamagedCar): Snapshot {
  const fail = (): never => {
    throw error
  }
  const { missingCommit } = error
  return {
    name,
    kind: 'car',
    head: NO_HEAD,
    missingCommit,
    size: 0,
    faults: [],
    notes: [],
    get: async () => fail(),
    pages: fail,
  }
}

async function open(input: Input, options: ReadOptions): Promise<Snapshot> {
  const { name, path, bytes, start } = input
  const isCar = looksLikeCar(start)
  const mistake = isCar || input.isFolder ? undefined : nameMistake(start)
  if (mistake) refuse(`${name} is not a CAR: ${mistake}`)
  if (bytes) return openCar(name, bytesInMemory(bytes), options)
  // What is no CAR may be an open database, whose locks a descriptor of our own would drop.
  if (path !== undefined && isCar) return openCarFile(name, path, options)
  return openCarStream(name, input.chunks(), options)
}
