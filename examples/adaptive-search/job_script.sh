#!/bin/bash
#SBATCH --time=0:15:00

farm work
