"""Writes the kinds of file that slabd imports, and compares served frames with ASE's `Atoms`.

ASE cannot write LAMMPS's and VASP's output, so those are laid out here as the programs do, and
ASE's readers say what they hold."""

import math

import ase.db
import ase.io
import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixCartesian, FixScaled

KILOBAR = 1 / 1602.176634
ASE_SUFFIXES = {"ase-traj": "traj", "ase-db": "db", "aselmdb": "aselmdb"}


def labelled(rng, numbers):
    """A periodic structure with an energy, forces and a stress."""
    cell = np.diag(rng.uniform(8, 12, 3)) + np.tril(rng.uniform(-1, 1, (3, 3)), -1)
    atoms = Atoms(numbers, scaled_positions=rng.random((len(numbers), 3)), cell=cell, pbc=True)
    energy = rng.normal(-100, 10)
    atoms.calc = SinglePointCalculator(
        atoms,
        energy=energy,
        free_energy=energy - 0.01,
        forces=rng.normal(size=(len(atoms), 3)),
        stress=rng.normal(size=6) / 100,
    )
    return atoms


def write_ase(path, frames):
    """A database keeps the scalars of `info` as key-value pairs, and the rest as data."""
    if path.suffix == ".traj":
        with ase.io.Trajectory(path, "w") as out:
            for atoms in frames:
                out.write(atoms)
        return
    with ase.db.connect(path, use_lock_file=False) as db:
        for atoms in frames:
            pairs = {k: v for k, v in atoms.info.items() if k in ("step", "name", "ok")}
            db.write(atoms, pairs, data={k: v for k, v in atoms.info.items() if k not in pairs})
    path.with_name(f"{path.name}-lock").unlink(missing_ok=True)


def rows(values, pattern):
    values = np.asarray(values)
    return (pattern * len(values)) % tuple(values.ravel())


def dump_frame(atoms, step, order=None):
    """With the columns `id type x y z fx fy fz`. Types count the elements, lightest first."""
    (x, _, _), (xy, y, _), (xz, yz, z) = atoms.cell
    shifts = 0, xy, xz, xy + xz
    box = [(min(shifts), x + max(shifts), xy), (min(0, yz), y + max(0, yz), xz), (0, z, yz)]
    types = np.unique(atoms.numbers, return_inverse=True)[1] + 1
    ids = np.arange(len(atoms)) + 1
    table = np.column_stack([ids, types, atoms.positions, atoms.calc.results["forces"]])
    return (
        f"ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{len(atoms)}\n"
        "ITEM: BOX BOUNDS xy xz yz pp pp pp\n"
        + rows(box, "%.16e %.16e %.16e\n")
        + "ITEM: ATOMS id type x y z fx fy fz\n"
        + rows(table if order is None else table[order], "%d %d %g %g %g %g %g %g\n")
    )


def species_of(atoms):
    """The runs of equal symbols, and their lengths."""
    runs = []
    for symbol in atoms.symbols:
        if runs and runs[-1][0] == symbol:
            runs[-1][1] += 1
        else:
            runs.append([symbol, 1])
    return runs


def outcar_head(atoms, nelm=60):
    species = species_of(atoms)
    potentials = "".join(f" POTCAR:    PAW_PBE {symbol}_pv 08Apr2002\n" for symbol, _ in species)
    return (
        f" vasp.6.3.0 20Jan22 (build Apr 09 2022 18:33:31) complex\n{potentials * 2}"
        "   k-points           NKPTS =      1   k-points in BZ     NKDIM =      1   "
        "number of bands    NBANDS=      2\n"
        f"   number of dos      NEDOS =    301   number of ions     NIONS = {len(atoms):6}\n"
        f"   ions per type =            {''.join(f'{count:4}' for _, count in species)}\n"
        "   ISPIN  =      1    spin polarized calculation?\n"
        f"   NELM   = {nelm:6};   NELMIN=  2; NELMDL= -5     # of ELM steps\n"
        " k-points in reciprocal lattice and weights: K\n"
        "   0.00000000  0.00000000  0.00000000       1.000\n\n"
    )


OUTCAR_ITERATION = """\
--------------------------------------- Iteration %6d(%4d)  ---------------------------------------


    POTLOK:  cpu time      0.0594: real time      0.0680
    SETDIJ:  cpu time      0.0020: real time      0.0044
     EDDAV:  cpu time      0.9020: real time      0.9044
       DOS:  cpu time      0.0020: real time      0.0044
    --------------------------------------------
      LOOP:  cpu time      0.9654: real time      0.9812

 eigenvalue-minimisations  :    16
 total energy-change (2. order) : 0.1825454E+02  (-0.1029581E+03)
 number of electron       8.0000000 magnetization
 augmentation part        8.0000000 magnetization

 Free energy of the ion-electron system (eV)
  ---------------------------------------------------
  alpha Z        PSCENC =         0.12090709
  Ewald energy   TEWEN  =       128.44613464
  -Hartree energ DENC   =      -246.01873261
  -exchange      EXHF   =         0.00000000
  -V(xc)+E(xc)   XCENC  =        21.92305622
  PAW double counting   =        36.41219436      -37.14852512
  entropy T*S    EENTRO =        -0.02830882
  eigenvalues    EBANDS =       -82.47329321
  atomic energy  EATOM  =       197.02110443
  ---------------------------------------------------
  free energy    TOTEN  =        18.25453698 eV

  energy without entropy =       18.28284580  energy(sigma->0) =       18.26397326


"""
OUTCAR_FOOT = " General timing and accounting informations for this job:\n"


def outcar_step(atoms, step, iterations=2):
    results, rule = atoms.calc.results, " " + "-" * 83 + "\n"
    return (
        "".join(OUTCAR_ITERATION % (step + 1, n + 1) for n in range(iterations))
        + "------------------------ aborting loop because EDIFF is reached --------------------\n"
        + rows(
            [results["stress"][[0, 1, 2, 5, 3, 4]] / -KILOBAR], "  in kB  " + "%12.5f" * 6 + "\n"
        )
        + "      direct lattice vectors                 reciprocal lattice vectors\n"
        + rows(np.hstack([atoms.cell, atoms.cell.reciprocal()]), ("   " + "%13.9f" * 3) * 2 + "\n")
        + f"\n POSITION                                       TOTAL-FORCE (eV/Angst)\n{rule}"
        + rows(
            np.hstack([atoms.positions, results["forces"]]),
            "%13.5f" * 3 + "   " + "%14.6f" * 3 + "\n",
        )
        + f"{rule}\n  FREE ENERGIE OF THE ION-ELECTRON SYSTEM (eV)\n  {'-' * 51}\n"
        f"  free  energy   TOTEN  = {results['free_energy']:18.8f} eV\n\n"
        f"  energy  without entropy= {0:17.8f}  energy(sigma->0) = {results['energy']:17.8f}\n\n"
    )


def varray(name, values, pattern=" %16.8f"):
    vectors = rows(values, f"   <v>{pattern * 3} </v>\n")
    return f'  <varray name="{name}" >\n{vectors}  </varray>\n'


def xml_structure(atoms, attribute="", more=""):
    return (
        f" <structure{attribute}>\n  <crystal>\n{varray('basis', atoms.cell)}  </crystal>\n"
        f"{varray('positions', atoms.get_scaled_positions(wrap=False))}{more} </structure>\n"
    )


def vasprun_head(atoms, nelm=60, pstress=0, selective=None):
    flags = "" if selective is None else varray("selective", selective, " %s")
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<modeling>\n'
        f" <kpoints>\n{varray('kpointlist', [[0, 0, 0]])} </kpoints>\n"
        f' <parameters>\n  <separator name="electronic">\n   <i type="int" name="NELM">{nelm}</i>\n'
        f'   <i name="PSTRESS">{pstress}</i>\n  </separator>\n'
        '  <separator name="response functions"><i type="int" name="NELM">1</i></separator>\n'
        ' </parameters>\n <atominfo>\n  <array name="atoms" >\n   <set>\n'
        + "".join(f"    <rc><c>{symbol:2}</c><c>   1</c></rc>\n" for symbol in atoms.symbols)
        + "   </set>\n  </array>\n </atominfo>\n"
        + xml_structure(atoms, ' name="initialpos" ', flags)
    )


def xml_energies(free_energy, energy):
    names = {"e_fr_energy": free_energy, "e_wo_entrp": 0, "e_0_energy": energy}
    items = "".join(f'    <i name="{name}">{value:16.8f} </i>\n' for name, value in names.items())
    return f"   <energy>\n{items}   </energy>\n"


def vasprun_step(atoms, iterations=2, pstress=0):
    """The step's own energy has PV in it, and its `e_0_energy` is as wrong as VASP 5's."""
    results = atoms.calc.results
    times = "".join(
        f'   <time name="{name}">    0.90    0.91</time>\n' for name in ("dav", "total")
    )
    last = xml_energies(results["free_energy"] + 1, results["energy"] + 1)
    stress = results["stress"][[[0, 5, 4], [5, 1, 3], [4, 3, 2]]] / -KILOBAR
    return (
        " <calculation>\n"
        + f"  <scstep>\n{times}{last}  </scstep>\n" * iterations
        + xml_structure(atoms)
        + varray("forces", results["forces"])
        + varray("stress", stress)
        + xml_energies(results["free_energy"] + pstress * KILOBAR * atoms.get_volume(), -0.5)
        + " </calculation>\n"
    )


def write_text_kind(kind, path, frames, iterations=2):
    with path.open("w") as out:
        for step, atoms in enumerate(frames):
            if kind == "lammps-dump":
                out.write(dump_frame(atoms, step))
            elif kind == "vasp-outcar":
                out.write(outcar_head(atoms) * (not step) + outcar_step(atoms, step, iterations))
            else:
                out.write(vasprun_head(atoms) * (not step) + vasprun_step(atoms, iterations))
        out.write({"vasp-outcar": OUTCAR_FOOT, "vasp-xml": "</modeling>\n"}.get(kind, ""))


NAMES = {kind: f"run.{suffix}" for kind, suffix in ASE_SUFFIXES.items()} | {
    "lammps-dump": "run.dump",
    "vasp-outcar": "OUTCAR",
    "vasp-xml": "vasprun.xml",
}


def write_kind(kind, folder, frames, iterations=2):
    """Returns the path of a file of that kind, with its usual name."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / NAMES[kind]
    if kind in ASE_SUFFIXES:
        write_ase(path, frames)
    else:
        write_text_kind(kind, path, frames, iterations)
    return path


def served_frames(server, name):
    url = f"/v1/trajectories/{name}"
    return [server.json(f"{url}/frames/{i}") for i in range(server.json(url)["frames"])]


def plain(value):
    """As slabd's JSON has it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(value)]
    return value


def fixed_axes(atoms):
    fixed = np.zeros((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        if isinstance(constraint, FixAtoms):
            fixed[constraint.index] = True
        elif isinstance(constraint, FixCartesian | FixScaled):
            fixed[constraint.index] |= constraint.mask
    return fixed


def assert_equals_atoms(served, atoms, rtol=0.0, atol=0.0):
    """All that `atoms` has. With no tolerance, only a velocity may differ, by a rounding."""

    def close(got, expected, rtol=rtol):
        got = np.array(got, float).reshape(np.shape(expected))
        np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol)

    assert served["numbers"] == atoms.numbers.tolist()
    assert served["pbc"] == atoms.pbc.tolist()
    assert served["fixed"] == fixed_axes(atoms).tolist()
    close(served["cell"], atoms.cell.array)
    close(served["positions"], atoms.positions)
    results = dict(atoms.calc.results) if atoms.calc else {}
    for label in "energy", "forces", "stress":
        assert (served.get(label) is not None) == (label in results), label
    if np.shape(results.get("stress")) == (6,):
        results["stress"] = results["stress"][[[0, 5, 4], [5, 1, 3], [4, 3, 2]]]
    for name, value in (results | atoms.arrays).items():
        close(served[name] if name in served else served["metadata"][name], value)
    if atoms.has("momenta"):
        close(served["velocities"], atoms.get_velocities(), max(rtol, 1e-15))
    for key, value in atoms.info.items():
        assert served["metadata"].get(f"meta.{key}", served["metadata"].get(key)) == plain(value)
