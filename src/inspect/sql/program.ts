import type Database from 'better-sqlite3'
import type { SqlParameters } from './values.js'

/** A row of EXPLAIN. */
export interface Instruction {
  opcode: string
  p1: number
  p2: number
  p4: string | null
}

export function compile(db: Database.Database, query: string, parameters: SqlParameters): Instruction[] {
  return db.prepare(`EXPLAIN ${query}`).all(parameters) as Instruction[]
}

/** Gives a row, counts it against the limit, steps to the next of the table, and ends with the table. */
const END_OF_SCAN = ['ResultRow', 'DecrJumpZero', 'Next', 'Halt']

/** The LIMIT of a program that only walks one table from its start, and gives each row as it meets it. */
export function limitOfScan(program: Instruction[]): number | undefined {
  const all = (pattern: RegExp): Instruction[] => program.filter(({ opcode }) => pattern.test(opcode))
  const end = program.findIndex(({ opcode }) => opcode === END_OF_SCAN[0])
  if (!END_OF_SCAN.every((opcode, step) => program[end + step]?.opcode === opcode)) return undefined
  // Sorting, grouping and joining each open a cursor of their own.
  if (all(/Open/).length !== 1) return undefined
  if (all(/^Function$/).some(({ p4 }) => p4?.startsWith('random'))) return undefined
  // Only a limit that is worked out has its type checked.
  if (all(/^MustBeInt$/).some(({ p1 }) => p1 === program[end + 1].p1)) return undefined
  return all(/^Integer$/).find(({ p1, p2 }) => p2 === program[end + 1].p1 && p1 > 0)?.p1
}
