#!/bin/bash
#SBATCH --time=0:15:00
#SBATCH --cpus-per-task=4
#SBATCH --mem=600M

farm work
